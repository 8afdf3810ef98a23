esphome:
  name: host

host:

external_components:
  - source: components
  - source: words/esphome/components

piped:

microphone:
  - platform: piped

lamp_spotter:
  sensitivity: 50
  on_wake:
    - lambda: printf("wake %s\n", wake_word.c_str());
  on_command:
    - then:
        - lambda: printf("any %s\n", command.c_str());
    - command: SetTimer
      then:
        - lambda: printf("timer %g %d\n", slots.number("minutes"), slots.has("room"));
    - command: LightsOn
      then:
        - lambda: printf("lights %s %g\n", slots.text("room").c_str(), slots.number("minutes", -1));
    - command: good night
      then:
        - lamp_spotter.stop:
