#include "kws_spotter.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "esphome/core/log.h"

namespace esphome::kws_spotter {

static const char *const TAG = "kws_spotter";
static const size_t MAX_WAITING = KWS_SAMPLE_RATE / 2;
static const int HOPS_PER_LOOP = 4; /* enough to catch up, and no long wait for other components */

Slots::Slots([[maybe_unused]] const kws_state_t *state, [[maybe_unused]] const kws_event_t *event) {
#if KWS_PHRASES
  for (size_t i = 0; i < event->slot_count; i++) {
    const kws_slot_text_t slot = kws_slot_text(state, event->slots[i]);
    char digits[24];
    snprintf(digits, sizeof digits, "%.*f", slot.decimals,
             event->slots[i].value / std::pow(10.0, slot.decimals));
    filled_.emplace_back(slot.name, slot.value ? slot.value : digits);
  }
#endif
}

const std::string *Slots::find(const std::string &name) const {
  for (const auto &[own_name, text] : filled_) {
    if (own_name == name) {
      return &text;
    }
  }
  return nullptr;
}

std::string Slots::text(const std::string &name) const { return has(name) ? *find(name) : ""; }

float Slots::number(const std::string &name, float otherwise) const {
  return parse_number<float>(text(name)).value_or(otherwise);
}

void Spotter::setup() {
  waiting_.reserve(MAX_WAITING);
  source_->add_data_callback([this](const std::vector<uint8_t> &bytes) { queue(bytes); });
  set_listening(listens_);
}

void Spotter::dump_config() { ESP_LOGCONFIG(TAG, "gru-kws model %s", KWS_MODEL_ID); }

void Spotter::set_listening(bool listens) {
  listens_ = listens;
  if (listens) {
    source_->start();
  } else {
    source_->stop();
    forget();
  }
}

void Spotter::queue(const std::vector<uint8_t> &bytes) {
  const LockGuard lock(mutex_);
  const size_t held = waiting_.size();
  const size_t count = bytes.size() / sizeof(int16_t);
  if (held + count > MAX_WAITING) {
    audio_was_lost_ = true;
  } else if (count) {
    waiting_.resize(held + count);
    memcpy(&waiting_[held], bytes.data(), count * sizeof(int16_t));
  }
}

/* Sounds from the two sides of a gap could add up to a word that nobody said. */
void Spotter::forget() {
  const LockGuard lock(mutex_);
  waiting_.clear();
  audio_was_lost_ = false;
  kws_reset(&state_);
}

void Spotter::loop() {
  for (int i = 0; i < HOPS_PER_LOOP; i++) {
    int16_t hop[KWS_HOP_SAMPLES];
    mutex_.lock();
    const bool lost = audio_was_lost_;
    const size_t count = std::min<size_t>(waiting_.size(), KWS_HOP_SAMPLES);
    std::copy_n(waiting_.begin(), count, hop);
    waiting_.erase(waiting_.begin(), waiting_.begin() + count);
    mutex_.unlock();
    if (lost) {
      ESP_LOGW(TAG, "Audio was lost, since the main loop was held up");
      forget();
      return;
    }
    const auto on_event = [](const kws_event_t *event, void *self) {
      static_cast<Spotter *>(self)->fire(event);
    };
    kws_process(&state_, hop, count, on_event, this);
  }
}

void Spotter::fire(const kws_event_t *event) {
  const std::string text = kws_label_text(&state_, event->label);
  ESP_LOGD(TAG, "Heard '%s'", text.c_str());
  if (event->label == kws_wake_label(&state_)) {
    for (auto *trigger : on_wake_) {
      trigger->trigger(text);
    }
    return;
  }
  const Slots slots(&state_, event);
  for (const auto &[label, trigger] : on_command_) {
    if (label == 0 || label == event->label) {
      trigger->trigger(text, slots);
    }
  }
}

} // namespace esphome::kws_spotter
