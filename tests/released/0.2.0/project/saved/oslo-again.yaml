version: 1
origin: saved from oslo of dialogues; steps by test
dialogues:
- id: oslo-again
  world: own
  tools:
  - get_weather
  - start_alerts
  - stop_alerts
  turns:
  - user: Weather in Oslo?
  - call: get_weather
    arguments:
      city: Oslo
  - say: It snows.
