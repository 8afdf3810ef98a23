#pragma once

#include <string>
#include <utility>
#include <vector>

#include "esphome/components/microphone/microphone_source.h"
#include "esphome/core/automation.h"
#include "esphome/core/component.h"
#include "esphome/core/helpers.h"
#include "kws.h"

namespace esphome::kws_spotter {

/* What a sentence filled in. It is a copy, so it lasts through a delay. */
class Slots {
public:
  Slots() = default;
  Slots(const kws_state_t *state, const kws_event_t *event);

  bool has(const std::string &name) const { return find(name) != nullptr; }
  /* A listed value, or a number in digits. Empty if the slot was not said. */
  std::string text(const std::string &name) const;
  float number(const std::string &name, float otherwise = 0) const;

private:
  const std::string *find(const std::string &name) const;
  std::vector<std::pair<std::string, std::string>> filled_;
};

/* The microphone's task only queues the audio. The spotter and its triggers run in the main loop.
 */
class Spotter : public Component {
public:
  explicit Spotter(microphone::MicrophoneSource *source) : source_(source) { kws_init(&state_); }

  void setup() override;
  void loop() override;
  void dump_config() override;
  float get_setup_priority() const override { return setup_priority::LATE; }

  void set_listening(bool listens);
  void set_sensitivity(int sensitivity) { kws_set_sensitivity(&state_, sensitivity); }
  /* For any other call of kws.h, from a lambda. */
  kws_state_t *state() { return &state_; }

  void add_wake_trigger(Trigger<std::string> *trigger) { on_wake_.push_back(trigger); }
  /* A label of 0 stands for every command. */
  void add_command_trigger(int label, Trigger<std::string, Slots> *trigger) {
    on_command_.emplace_back(label, trigger);
  }

private:
  void queue(const std::vector<uint8_t> &bytes);
  void forget();
  void fire(const kws_event_t *event);

  microphone::MicrophoneSource *source_;
  kws_state_t state_;
  bool listens_{true};
  std::vector<Trigger<std::string> *> on_wake_;
  std::vector<std::pair<int, Trigger<std::string, Slots> *>> on_command_;

  Mutex mutex_; /* guards the next two */
  std::vector<int16_t> waiting_;
  bool audio_was_lost_{false};
};

template <typename... Ts> class ListenAction : public Action<Ts...> {
public:
  ListenAction(Spotter *spotter, bool listens) : spotter_(spotter), listens_(listens) {}
  void play(const Ts &...) override { spotter_->set_listening(listens_); }

private:
  Spotter *spotter_;
  bool listens_;
};

} // namespace esphome::kws_spotter
