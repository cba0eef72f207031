mcpreel: 1
server:
  command: [cargo, run, --quiet, --example, city_server]
  cwd: ..
protocol: "2026-07-28"
client: { name: city-client, version: "1.0.0", capabilities: {} }
greeting:
  serverInfo: { name: city, version: "1.0.0" }
  capabilities: { prompts: {}, resources: {}, tools: {} }

steps:
  - request: resources/list
    result:
      resources:
        - uri: city://NewYork
          name: NewYork
          mimeType: text/plain
        - uri: city://London
          name: London
          mimeType: text/plain
        - uri: city://Tokyo
          name: Tokyo
          mimeType: text/plain

  - read: city://London
    result:
      contents:
        - uri: city://London
          mimeType: text/plain
          text: London lies on the Thames, and has the oldest underground railway.

  - call: get-weather
    args: { city: London, days: 10 }
    result:
      content:
        - type: text
          text: |-
            A made-up forecast for London, issued {{time 2027-01-04T11:39:59}}Z.
            Day 1: rain, 16 °C
            Day 2: windy, 8 °C
            Day 3: sunny, 11 °C
            Day 4: cloudy, 14 °C
            Day 5: rain, 17 °C
            Day 6: windy, 9 °C
            Day 7: sunny, 12 °C
            Day 8: cloudy, 15 °C
            Day 9: rain, 18 °C
            Day 10: windy, 10 °C
      isError: false

  - prompt: weather-advice
    args: { city: London }
    result:
      messages:
        - role: user
          content:
            type: text
            text: I am going to London. Check the forecast, and tell me whether to pack an umbrella.
