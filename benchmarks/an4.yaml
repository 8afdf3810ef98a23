# The control words and the "enter" numbers of CMU's AN4 corpus, after its training part.
# A range has each usual reading: "two nine eight one", "one seventy six", "forty three forty five".
language: en
intents:
  enter:
    data:
      - sentences:
          - "enter {0..9999:number}"
          - "enter {two_digits:number}"
  "go":
    data:
      - sentences: ["go"]
  "help":
    data:
      - sentences: ["help"]
  "no":
    data:
      - sentences: ["no"]
  "repeat":
    data:
      - sentences: ["repeat"]
  "start":
    data:
      - sentences: ["start"]
  "stop":
    data:
      - sentences: ["stop"]
  "yes":
    data:
      - sentences: ["yes"]
lists:
  # A range does not read a number of two digits one digit at a time.
  two_digits:
    values:
      - {in: "1 (zero|oh)", out: 10}
      - {in: "1 1", out: 11}
      - {in: "1 2", out: 12}
      - {in: "1 3", out: 13}
      - {in: "1 4", out: 14}
      - {in: "1 5", out: 15}
      - {in: "1 6", out: 16}
      - {in: "1 7", out: 17}
      - {in: "1 8", out: 18}
      - {in: "1 9", out: 19}
      - {in: "2 (zero|oh)", out: 20}
      - {in: "2 1", out: 21}
      - {in: "2 2", out: 22}
      - {in: "2 3", out: 23}
      - {in: "2 4", out: 24}
      - {in: "2 5", out: 25}
      - {in: "2 6", out: 26}
      - {in: "2 7", out: 27}
      - {in: "2 8", out: 28}
      - {in: "2 9", out: 29}
      - {in: "3 (zero|oh)", out: 30}
      - {in: "3 1", out: 31}
      - {in: "3 2", out: 32}
      - {in: "3 3", out: 33}
      - {in: "3 4", out: 34}
      - {in: "3 5", out: 35}
      - {in: "3 6", out: 36}
      - {in: "3 7", out: 37}
      - {in: "3 8", out: 38}
      - {in: "3 9", out: 39}
      - {in: "4 (zero|oh)", out: 40}
      - {in: "4 1", out: 41}
      - {in: "4 2", out: 42}
      - {in: "4 3", out: 43}
      - {in: "4 4", out: 44}
      - {in: "4 5", out: 45}
      - {in: "4 6", out: 46}
      - {in: "4 7", out: 47}
      - {in: "4 8", out: 48}
      - {in: "4 9", out: 49}
      - {in: "5 (zero|oh)", out: 50}
      - {in: "5 1", out: 51}
      - {in: "5 2", out: 52}
      - {in: "5 3", out: 53}
      - {in: "5 4", out: 54}
      - {in: "5 5", out: 55}
      - {in: "5 6", out: 56}
      - {in: "5 7", out: 57}
      - {in: "5 8", out: 58}
      - {in: "5 9", out: 59}
      - {in: "6 (zero|oh)", out: 60}
      - {in: "6 1", out: 61}
      - {in: "6 2", out: 62}
      - {in: "6 3", out: 63}
      - {in: "6 4", out: 64}
      - {in: "6 5", out: 65}
      - {in: "6 6", out: 66}
      - {in: "6 7", out: 67}
      - {in: "6 8", out: 68}
      - {in: "6 9", out: 69}
      - {in: "7 (zero|oh)", out: 70}
      - {in: "7 1", out: 71}
      - {in: "7 2", out: 72}
      - {in: "7 3", out: 73}
      - {in: "7 4", out: 74}
      - {in: "7 5", out: 75}
      - {in: "7 6", out: 76}
      - {in: "7 7", out: 77}
      - {in: "7 8", out: 78}
      - {in: "7 9", out: 79}
      - {in: "8 (zero|oh)", out: 80}
      - {in: "8 1", out: 81}
      - {in: "8 2", out: 82}
      - {in: "8 3", out: 83}
      - {in: "8 4", out: 84}
      - {in: "8 5", out: 85}
      - {in: "8 6", out: 86}
      - {in: "8 7", out: 87}
      - {in: "8 8", out: 88}
      - {in: "8 9", out: 89}
      - {in: "9 (zero|oh)", out: 90}
      - {in: "9 1", out: 91}
      - {in: "9 2", out: 92}
      - {in: "9 3", out: 93}
      - {in: "9 4", out: 94}
      - {in: "9 5", out: 95}
      - {in: "9 6", out: 96}
      - {in: "9 7", out: 97}
      - {in: "9 8", out: 98}
      - {in: "9 9", out: 99}
