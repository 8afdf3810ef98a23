intents:
  SetHeat:
    data:
      - sentences: ["heating {degrees} degrees"]
  Dim:
    data:
      - sentences: ["dim [the {room}] lamp"]
  Seek:
    data:
      - sentences: ["go back {back}"]
lists:
  degrees:
    range: {from: -9, to: 30, fractions: halves}
  back:
    range: {from: 1, to: 9, multiplier: -0.01}
  room:
    values:
      - kitchen
      - living room
      - {in: cellar, out: "*/ \"Küche\" ??/ %s\\"}
