version: 1
dialogues:
  - id: oslo
    turns:
      - user: Weather in Oslo?
      - {call: get_weather, arguments: {city: Oslo}}
      - say: It snows.
  - id: alerts
    turns:
      - user: Warn me of storms in Rome.
      - {call: start_alerts, arguments: {city: Rome}, result: started}
      - say: Alerts are on.
