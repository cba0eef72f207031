//! Each other command at a large size and at a tenth of it, to show how its cost grows.

use std::process::Stdio;

use crate::peers::{Client, tools};
use crate::{Rig, median, millis};

type Row = (&'static str, f64);

pub fn run(rig: &Rig) {
    let [small, large] = [1, 10]
        .map(|scale| [viewing(rig, 50_000 * scale), replaying(rig, 1000 * scale), gating(rig, 500 * scale)].concat());
    println!("\n| | A tenth, ms | Whole, ms |\n|---|--:|--:|");
    small.iter().zip(large).for_each(|((name, small), (_, large))| println!("| {name} | {small:.1} | {large:.1} |"));
}

fn thrice(mut work: impl FnMut()) -> f64 {
    median((0..3).map(|_| millis(&mut work)).collect())
}

fn time(rig: &Rig, program: &str, arguments: &[&str], code: i32) -> f64 {
    let mut command = rig.command(&[&[program], arguments].concat());
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    thrice(|| assert_eq!(command.status().unwrap().code(), Some(code), "{arguments:?}"))
}

fn record(rig: &Rig, play: impl FnOnce(&mut Client)) {
    rig.empty_store();
    let mut client = Client::open(rig.command(&[&rig.mcpreel, "record", "--", &rig.itself, "serve", "1", "first"]));
    play(&mut client);
    client.close();
}

fn viewing(rig: &Rig, calls: usize) -> Vec<Row> {
    record(rig, |client| client.burst(calls, 250));
    let time = |arguments: &[&str]| time(rig, &rig.mcpreel, arguments, 0);
    vec![
        ("`sessions`, a million messages", time(&["sessions"])),
        ("`log`, all of them", time(&["log"])),
        ("`log --filter`, text that none has", time(&["log", "--filter", "absent"])),
        ("`stats`", time(&["stats"])),
    ]
}

fn replaying(rig: &Rig, steps: usize) -> Vec<Row> {
    let play = |client: &mut Client| (1..=steps).for_each(|id| client.call(id, 250));
    let talk_to = |server: &[&str]| {
        thrice(|| {
            let mut client = Client::open(rig.command(server));
            play(&mut client);
            client.close();
        })
    };
    record(rig, play);
    vec![
        ("Floor: 10,000 calls to the server itself", talk_to(&[&rig.itself, "serve", "1", "first"])),
        ("`save` of them, with its three runs", time(rig, &rig.mcpreel, &["save", "-o", "golden.yaml"], 0)),
        ("`test`", time(rig, &rig.mcpreel, &["test", "golden.yaml"], 0)),
        ("`mock`, from its start", talk_to(&[&rig.mcpreel, "mock", "golden.yaml"])),
    ]
}

fn gating(rig: &Rig, count: usize) -> Vec<Row> {
    std::fs::write(rig.folder.join("next.json"), tools(count, true)).unwrap();
    let time = |arguments: &[&str], code| time(rig, &rig.mcpreel, arguments, code);
    vec![
        (
            "`snapshot`, 5,000 tools",
            time(&["snapshot", "first.json", "--", &rig.itself, "serve", &count.to_string(), "first"], 0),
        ),
        ("`diff`, none changed", time(&["diff", "first.json", "first.json"], 0)),
        ("`diff`, every schema changed", time(&["diff", "first.json", "next.json"], 1)),
    ]
}
