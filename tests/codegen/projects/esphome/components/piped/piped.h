/* A microphone on standard input. It gives a block in each turn of the main loop, and in the first
 * as many more as STALL says. */
#pragma once
#include <cstdio>
#include <cstdlib>

#include "esphome/components/microphone/microphone.h"
#include "esphome/core/component.h"

namespace esphome {

class Piped : public microphone::Microphone, public Component {
public:
  void start() override { state_ = microphone::STATE_RUNNING; }
  void stop() override { state_ = microphone::STATE_STOPPED; }
  void setup() override { hurry_.start(); }

  void loop() override {
    for (blocks_++; blocks_ > 0; blocks_--) {
      std::vector<uint8_t> block(512);
      if (!fread(block.data(), block.size(), 1, stdin)) {
        _Exit(fflush(stdout));
      }
      data_callbacks_.call(block);
    }
  }

private:
  HighFrequencyLoopRequester hurry_;
  int blocks_{atoi(getenv("STALL"))};
};

} // namespace esphome
