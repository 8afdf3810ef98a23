# A kitchen timer.
language: en
intents:
  SetTimer:
    data:
      - sentences:
          - "(set|start) [a|the] timer for {1..60:minutes} minute[s]"
  AddTime:
    data:
      - sentences:
          - "add {1..10:minutes} [more] minute[s]"
  CancelTimer:
    data:
      - sentences:
          - "(cancel|stop) [the timer]"
  TimeLeft:
    data:
      - sentences:
          - "how (much time is left|long is left)"
