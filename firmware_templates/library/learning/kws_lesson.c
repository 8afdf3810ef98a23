/* Equal to the bit to gru_kws.fixed.lesson. */
#include "kws_lesson.h"

#include "kws_file.h"

#define MAGIC 0x3154574BUL /* "KWT1" */
#define HEADER_BYTES offsetof(kws_learned_t, rows)
#define QUIETEST (INT16_MIN >> KWS_LEVEL_BITS)

static int lower(int a, int b) { return a < b ? a : b; }
static int higher(int a, int b) { return a > b ? a : b; }

/* The cost of the best match of one take's core anywhere in the other. `places` gets the frame at
 * which it enters each row. */
static int align(kws_lesson_t *lesson, const kws_stored_take_t *of_rows,
                 const kws_stored_take_t *take, uint8_t *places) {
  const size_t length = of_rows->length - 2U * KWS_MARGIN_STEPS;
  uint16_t cells[KWS_MAX_ROWS];
  for (size_t row = 0; row < KWS_MAX_ROWS; row++) {
    cells[row] = KWS_UNREACHED;
    places[row] = 0;
  }
  int least = INT16_MAX;
  int end = 0;
  for (int at = 0; at < take->length; at++) {
    kws_operand_t frame;
    kws_to_operand(&take->frames[at], &frame);
    kws_advance(&frame, of_rows->frames + KWS_MARGIN_STEPS, length, 0, cells,
                lesson->work.between.moves[at]);
    if (cells[length - 1] < least) {
      least = cells[length - 1];
      end = at;
    }
  }
  for (int at = end, row = (int)length - 1; at >= 0 && row >= 0; at--) {
    for (int move = lesson->work.between.moves[at][row]; move && row >= 0; move--) {
      places[row--] = (uint8_t)at;
    }
  }
  return least;
}

static int size_of_group(const kws_lesson_t *lesson, int group) {
  int size = 0;
  for (int i = 0; i < lesson->take_count; i++) {
    size += lesson->takes[i].group == group;
  }
  return size;
}

static int largest_group(const kws_lesson_t *lesson) {
  int largest = lesson->takes[0].group;
  for (int i = 1; i < lesson->take_count; i++) {
    if (size_of_group(lesson, lesson->takes[i].group) > size_of_group(lesson, largest)) {
      largest = lesson->takes[i].group;
    }
  }
  return largest;
}

int kws_lesson_takes(const kws_lesson_t *lesson) {
  return size_of_group(lesson, largest_group(lesson));
}

static kws_stored_take_t *free_take(kws_lesson_t *lesson) {
  if (lesson->take_count == KWS_MAX_TAKES) {
    const int largest = largest_group(lesson);
    kws_stored_take_t *odd = lesson->takes;
    while (odd->group == largest) {
      odd++;
    }
    memmove(odd, odd + 1, (size_t)(lesson->takes + --lesson->take_count - odd) * sizeof *odd);
  }
  return &lesson->takes[lesson->take_count];
}

/* Finds the group of the take that has just been stored. */
static kws_take_t compare(kws_lesson_t *lesson) {
  kws_stored_take_t *take = &lesson->takes[lesson->take_count];
  take->group = 0;
  while (size_of_group(lesson, take->group)) {
    take->group++;
  }
  int least = KWS_UNLIKE_COST;
  for (const kws_stored_take_t *other = lesson->takes; other < take; other++) {
    const kws_stored_take_t *shorter = take->length <= other->length ? take : other;
    uint8_t places[KWS_MAX_ROWS];
    const int cost = align(lesson, shorter, shorter == take ? other : take, places) /
                     (shorter->length - 2 * KWS_MARGIN_STEPS);
    if (cost < least) {
      least = cost;
      take->group = other->group;
    }
  }
  lesson->take_count++;
  return least < KWS_UNLIKE_COST || lesson->take_count == 1 ? KWS_TAKE_GOOD : KWS_TAKE_UNLIKE;
}

/* The level that a step and the next both reach. A click is over too soon for that. */
static int held(const kws_lesson_t *lesson, int at) {
  return lower(lesson->levels[at], lesson->levels[at + 1]);
}

static int room_level(const kws_lesson_t *lesson, int peak) {
  int highest = peak - KWS_FLAT_DB;
  for (int at = 0; at < lesson->steps; at++) {
    if (lesson->levels[at] > KWS_SILENT_LEVEL) {
      highest = lower(highest, lesson->levels[at] + KWS_ROOM_DB);
    }
  }
  int room = INT16_MAX;
  for (int first = 0; first + KWS_ROOM_STEPS <= lesson->steps; first++) {
    int low = INT16_MAX;
    int high = QUIETEST;
    for (int at = first; at < first + KWS_ROOM_STEPS; at++) {
      low = lower(low, lesson->levels[at]);
      high = higher(high, lesson->levels[at]);
    }
    if (low > KWS_SILENT_LEVEL && high - low <= KWS_STEADY_DB && high <= highest) {
      room = lower(room, high);
    }
  }
  return room == INT16_MAX ? QUIETEST : room;
}

/* From a loud step, the last loud one in that direction before a pause. */
static int edge(const kws_lesson_t *lesson, int from, int direction, int gate) {
  for (int at = from; at >= 0 && at < lesson->steps - 1; at += direction) {
    if (held(lesson, at) > gate && (at - from) * direction <= KWS_TAKE_PAUSE_STEPS) {
      from = at;
    }
  }
  return from;
}

typedef struct {
  kws_take_t verdict;
  int first, end; /* the steps of a template's rows */
} sound_t;

/* The loudest sound that was heard, if a pause has just followed it. */
static bool find_sound(const kws_lesson_t *lesson, sound_t *sound) {
  if (lesson->steps <= KWS_TAKE_PAUSE_STEPS + 1) {
    return false;
  }
  int top = 0;
  for (int at = 1; at < lesson->steps - 1; at++) {
    top = held(lesson, at) > held(lesson, top) ? at : top;
  }
  const int peak = held(lesson, top);
  const int room = room_level(lesson, peak);
  const int gate = higher(higher(peak - KWS_RANGE_DB, room + KWS_ABOVE_ROOM_DB), KWS_SILENT_LEVEL);
  const int first = edge(lesson, top, -1, gate);
  const int last = edge(lesson, top, 1, gate);
  if (peak <= gate || lesson->steps - 1 - last <= KWS_TAKE_PAUSE_STEPS) {
    return false;
  }
  int loud = 0;
  int dip = peak;
  for (int at = first; at <= last; at++) {
    const int level = held(lesson, at);
    const bool rising = level >= held(lesson, higher(at - 2, 0)) + KWS_RISE_DB;
    if (level > gate && (level >= peak - KWS_ECHO_DB || rising)) {
      sound->end = at + 2 + KWS_TAIL_STEPS;
    }
    loud += level > gate;
    dip = at > first && at < last ? lower(dip, level) : dip;
  }
  sound->first = first + KWS_LATE_STEPS;
  sound->end = higher(sound->end, sound->first + KWS_MIN_ROWS);
  const int length = sound->end - sound->first;
  /* Between stretches of zeros, as behind a noise gate, the room itself looks like a sound. */
  const bool is_room =
      room == QUIETEST && loud > KWS_TAKE_PAUSE_STEPS && peak - dip <= KWS_STEADY_DB;
  const int background = room == QUIETEST && loud > 2 * KWS_TAKE_PAUSE_STEPS ? dip : room;
  const bool is_cut = first == 0 && length <= KWS_MAX_ROWS; /* its beginning was not heard */
  if (loud < KWS_CLICK_STEPS || is_room || is_cut) {
    sound->verdict = KWS_TAKE_NONE;
  } else if (peak - higher(background, KWS_SILENT_LEVEL) < KWS_CLEAR_DB) {
    sound->verdict = KWS_TAKE_TOO_NOISY;
  } else if (loud < KWS_SHORT_STEPS) {
    sound->verdict = KWS_TAKE_TOO_SHORT;
  } else {
    sound->verdict = length > KWS_MAX_ROWS ? KWS_TAKE_TOO_LONG : KWS_TAKE_GOOD;
  }
  return true;
}

static void keep_last(kws_lesson_t *lesson, size_t steps) {
  const size_t first = lesson->steps - steps;
  memmove(lesson->work.heard, lesson->work.heard + first, steps * sizeof(kws_vector_t));
  memmove(lesson->levels, lesson->levels + first, steps * sizeof(int16_t));
  memmove(lesson->noises, lesson->noises + first, steps);
  lesson->steps = (uint8_t)steps;
}

static kws_take_t step(kws_lesson_t *lesson, const kws_matcher_t *matcher) {
  if (lesson->steps == KWS_HEARD_STEPS) {
    keep_last(lesson, KWS_HEARD_STEPS - 1);
  }
  lesson->work.heard[lesson->steps] = matcher->frame;
  lesson->noises[lesson->steps] = matcher->noise;
  lesson->levels[lesson->steps++] = lesson->level;
  lesson->level = QUIETEST;
  sound_t sound = {KWS_TAKE_NONE, 0, 0};
  if (!find_sound(lesson, &sound)) {
    return KWS_TAKE_NONE;
  }
  if (sound.verdict == KWS_TAKE_GOOD) {
    kws_stored_take_t *take = free_take(lesson);
    take->length = (uint8_t)(sound.end - sound.first + 2 * KWS_MARGIN_STEPS);
    memcpy(take->frames, lesson->work.heard + sound.first - KWS_MARGIN_STEPS,
           take->length * sizeof(kws_vector_t));
    take->noise = 0;
    for (int at = sound.first; at < sound.end; at++) {
      take->noise = (uint16_t)(take->noise + lesson->noises[at]);
    }
  }
  keep_last(lesson, KWS_ROOM_STEPS);
  return sound.verdict == KWS_TAKE_GOOD ? compare(lesson) : sound.verdict;
}

void kws_lesson_begin(kws_lesson_t *lesson) {
  memset(lesson, 0, sizeof *lesson);
  lesson->level = QUIETEST;
}

kws_take_t kws_lesson_process(kws_lesson_t *lesson, kws_state_t *state, const int16_t *pcm,
                              size_t sample_count) {
  const bool may_sleep = state->may_sleep;
  kws_set_sleep(state, false);
  kws_take_t verdict = KWS_TAKE_NONE;
  while (sample_count) {
    const size_t missing = state->frontend.missing;
    const size_t count = sample_count < missing ? sample_count : missing;
    kws_process(state, pcm, count, NULL, NULL);
    pcm += count;
    sample_count -= count;
    if (count == missing && kws_lesson_takes(lesson) < KWS_MAX_TAKES) {
      const int level = kws_listener_frame(&state->listener)[0] >> KWS_LEVEL_BITS;
      lesson->level = (int16_t)higher(lesson->level, level);
      const kws_take_t now =
          state->listener.stepped ? step(lesson, &state->matcher) : KWS_TAKE_NONE;
      verdict = now ? now : verdict;
    }
  }
  kws_set_sleep(state, may_sleep);
  kws_set_window_open(state, false);
  return verdict;
}

static size_t size_of(size_t length) {
  return HEADER_BYTES + KWS_PADDED_ROWS(length) * sizeof(kws_vector_t);
}

/* How far a row is from the nearest sound of ordinary talk. */
static int rarity(const kws_vector_t *row) {
  kws_operand_t x;
  kws_to_operand(row, &x);
  int least = KWS_MAX_COST;
  for (size_t first = 0; first < KWS_COMMON_SOUNDS; first += 4) {
    int32_t products[4];
    kws_products(&x, (const kws_vector_t *)kws_common_sounds + first, 4, products);
    for (size_t i = 0; i < 4; i++) {
      least = lower(least, (int)kws_cost(products[i], 0));
    }
  }
  return least;
}

static uint16_t limit_of(const kws_vector_t *rows, int length) {
  enum { RARITY = KWS_DIMENSIONS, PER_ROW, CONSTANT };
  int32_t sum = KWS_UNIT * (kws_limit_rule[PER_ROW] * length + kws_limit_rule[CONSTANT]);
  for (int row = 0; row < length; row++) {
    sum += kws_limit_rule[RARITY] * rarity(&rows[row]);
    for (size_t i = 0; i < KWS_DIMENSIONS; i++) {
      sum += kws_limit_rule[i] * rows[row].at[i];
    }
  }
  return (uint16_t)lower(higher(sum >> KWS_RULE_BITS, length * KWS_LOWEST_LIMIT),
                         length * KWS_HIGHEST_LIMIT);
}

static uint8_t mean_noise(const kws_stored_take_t *const *takes, size_t count) {
  int sum = 0;
  int steps = 0;
  for (size_t take = 0; take < count; take++) {
    sum += takes[take]->noise;
    steps += takes[take]->length - 2 * KWS_MARGIN_STEPS;
  }
  return (uint8_t)((sum + steps / 2) / steps);
}

size_t kws_lesson_finish(kws_lesson_t *lesson, kws_learned_t *learned) {
  const kws_stored_take_t *takes[KWS_MAX_TAKES]; /* of the phrase, from the shortest up */
  size_t count = 0;
  const bool is_mixed = lesson->take_count >= higher(KWS_MIXED_TAKES, 2 * kws_lesson_takes(lesson));
  for (int i = 0, group = largest_group(lesson); i < lesson->take_count; i++) {
    if (is_mixed || lesson->takes[i].group == group) {
      size_t at = count++;
      for (; at && takes[at - 1]->length > lesson->takes[i].length; at--) {
        takes[at] = takes[at - 1];
      }
      takes[at] = &lesson->takes[i];
    }
  }
  if (count < KWS_MIN_TAKES) {
    return 0;
  }
  uint8_t places[KWS_MAX_TAKES][KWS_MAX_ROWS];
  for (size_t take = 0; take < count; take++) {
    align(lesson, takes[count / 2], takes[take], places[take]);
  }
  lesson->steps = 0; /* the moves have replaced what was heard */

  memset(learned, 0, sizeof *learned);
  learned->length = (uint8_t)(takes[count / 2]->length - 2 * KWS_MARGIN_STEPS);
  learned->noise = mean_noise(takes, count);
  for (size_t row = 0; row < learned->length; row++) {
    int32_t sums[KWS_DIMENSIONS] = {0};
    for (size_t take = 0; take < count; take++) {
      for (size_t i = 0; i < KWS_DIMENSIONS; i++) {
        sums[i] += takes[take]->frames[places[take][row]].at[i];
      }
    }
    kws_to_unit(sums, &learned->rows[row]);
  }
  learned->limit = limit_of(learned->rows, learned->length);
  memcpy(learned->embedding_id, KWS_EMBEDDING_ID, KWS_ID_LENGTH);
  learned->magic = MAGIC;
  learned->size = (uint32_t)(size_of(learned->length) - sizeof(kws_seal_t));
  learned->crc = kws_crc32((const uint8_t *)learned + sizeof(kws_seal_t), learned->size);
  return size_of(learned->length);
}

static kws_load_result_t read_template(const uint8_t *bytes, size_t size, kws_template_t *found) {
  struct {
    kws_seal_t seal;
    char embedding_id[KWS_ID_LENGTH];
    uint8_t length, noise;
    uint16_t limit;
  } header;
  const kws_load_result_t result = kws_file_open(bytes, &size, MAGIC, &header, sizeof header);
  if (result != KWS_TABLE_LOADED) {
    return result;
  }
  if (!kws_is_same_id(header.embedding_id, KWS_EMBEDDING_ID)) {
    return KWS_TABLE_FOR_ANOTHER_MODEL;
  }
  if (header.length < KWS_MIN_ROWS || header.length > KWS_MAX_ROWS || !header.limit ||
      header.limit > header.length * KWS_HIGHEST_LIMIT || header.noise > KWS_MAX_NOISE ||
      size != size_of(header.length)) {
    return KWS_TABLE_DAMAGED;
  }
  const void *rows = bytes + HEADER_BYTES;
  *found = (kws_template_t){rows, header.length, header.noise, header.limit};
  return KWS_TABLE_LOADED;
}

kws_load_result_t kws_load_learned(kws_state_t *state, int label, const void *bytes, size_t size) {
  for (size_t phrase = 0; phrase < KWS_LEARNED; phrase++) {
    if (kws_learned_labels[phrase] == label) {
      kws_template_t found = kws_own_templates[phrase];
      const kws_load_result_t result =
          bytes ? read_template(bytes, size, &found) : KWS_TABLE_LOADED;
      if (result == KWS_TABLE_LOADED) {
        state->matcher.templates[phrase] = found;
        kws_matcher_reset(&state->matcher);
      }
      return result;
    }
  }
  return KWS_TABLE_FOR_ANOTHER_MODEL;
}
