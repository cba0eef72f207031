// A form from a JSON Schema. It gives JSON as text, so that a number keeps every digit that was typed.

import { h } from "./dom.js";

/**
 * Through a local reference, and through a union with null.
 * @param {any} schema
 * @param {any} root
 * @returns {any}
 */
function plain(schema, root, depth = 0) {
  const [, pointer] = /^#\/(.*)/.exec(schema?.$ref) ?? [];
  const union = [schema?.anyOf ?? schema?.oneOf ?? schema?.allOf ?? []]
    .flat()
    .filter((branch) => branch?.type !== "null");
  const target = pointer?.split("/").reduce((node, key) => node?.[key], root) ?? (union.length === 1 && union[0]);
  if (target && depth < 8) return { ...plain(target, root, depth + 1), ...schema, $ref: undefined };
  const choices =
    union.length > 1 && union.every((branch) => branch?.const !== undefined) && union.map((branch) => branch.const);
  const types = [schema?.type].flat().filter((type) => type !== "null");
  return { ...schema, ...(choices && { enum: choices }), kind: types.length === 1 ? types[0] : undefined };
}

/**
 * @param {string} name
 * @param {any} schema
 * @param {boolean} required
 */
function field(name, schema, required) {
  const choices = Array.isArray(schema.enum) ? schema.enum : schema.kind === "boolean" && [true, false];
  const preset = schema.default === undefined || schema.default === null ? "" : JSON.stringify(schema.default);
  const isText = schema.kind === "string" && !choices;
  const isNumber = ["integer", "number"].includes(schema.kind);
  const options = ["", ...(choices || []).map((/** @type {unknown} */ choice) => JSON.stringify(choice))];
  const option = (/** @type {string} */ value) =>
    h("option", { value, selected: value === preset }, value && String(JSON.parse(value)));
  const input = choices
    ? h("select", { required }, options.map(option))
    : isNumber
      ? h("input", { required, value: preset, inputMode: "decimal" })
      : h("textarea", {
          required: required && !isText,
          rows: isText ? 1 : 3,
          value: isText ? (schema.default ?? "") : preset,
          placeholder: isText ? "" : "JSON",
        });
  const read = () => {
    if (input.value === "" && !required) return [];
    try {
      if (!isText) JSON.parse(input.value);
    } catch {
      throw new Error(`${name} takes ${isNumber ? "a number" : "JSON"}`);
    }
    return [`${JSON.stringify(name)}: ${isText ? JSON.stringify(input.value) : input.value}`];
  };
  const kind = h(
    "span",
    { class: "dim", "aria-hidden": true },
    ` ${schema.kind ?? ""}${required ? " · required" : ""}`,
  );
  const note = h("small", { class: "dim" }, String(schema.description ?? ""));
  return { element: h("div", { class: "field" }, h("label", {}, h("b", {}, name), kind, input), note), read };
}

/** @param {any} schema */
export function form(schema) {
  const root = plain(schema, schema);
  const required = [root.required].flat();
  const fields = Object.entries(root.properties ?? {}).map(([name, inner]) =>
    field(name, plain(inner, schema), required.includes(name)),
  );
  return {
    elements: fields.map((field) => field.element),
    read: () => `{${fields.flatMap((field) => field.read()).join(", ")}}`,
  };
}
