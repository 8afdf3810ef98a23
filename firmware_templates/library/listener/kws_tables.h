/* The words with their graph and slots, and the constants of the detector. */
#ifndef KWS_TABLES_H
#define KWS_TABLES_H

#include <stddef.h>
#include <stdint.h>

#include "kws_config.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Keeps a function's variables off its caller's stack, and its values in registers. */
#ifdef __GNUC__
#define KWS_OUT_OF_LINE static __attribute__((noinline))
#else
#define KWS_OUT_OF_LINE static
#endif

/* Before a loop so short that its branch would take a third of the time. */
#if defined(__GNUC__) && __GNUC__ >= 8 && defined(__thumb2__) && !defined(__OPTIMIZE_SIZE__)
#define KWS_BY_EIGHTS _Pragma("GCC unroll 8")
#elif defined(__clang__) /* which would unroll it whole, for twice the flash */
#define KWS_BY_EIGHTS KWS_ROLLED
#else
#define KWS_BY_EIGHTS
#endif

/* Before a loop that clang would unroll whole, for few cycles and much flash. */
#ifdef __clang__
#define KWS_ROLLED _Pragma("clang loop unroll(disable)")
#else
#define KWS_ROLLED
#endif

typedef struct {
  uint16_t threshold; /* Q15, at the default sensitivity */
  uint16_t output;    /* the network's output for a trained word; else 0 */
} kws_word_t;

/* The settings of the detector, in hops. */
typedef struct {
  uint16_t hold_off, window, longest_window;
} kws_timing_t;

#if KWS_PHRASES
/* The arcs of a node run up to the next node's first. Node 0 is the root. */
typedef struct {
  uint16_t first_arc;
  uint16_t ending; /* a row of `endings`, or 0 where no sentence ends */
} kws_node_t;

typedef struct {
  uint16_t target;
  uint8_t phoneme, alternative; /* among the phoneme outputs; either may be said */
  uint16_t word_end;            /* a row of `word_ends`, or 0 inside a word */
} kws_arc_t;

/* A path has a code for each slot, from index 1, which is the sum of its addends for that slot.
 * Code 0 marks a near miss. */
typedef struct {
  uint16_t addend;
  uint8_t code;
  uint8_t length; /* in phonemes; a word that needs little evidence counts as longer */
} kws_word_end_t;

/* A slot's code of 1 is the first of its listed values or, with none, the number `first`. */
typedef struct {
  int32_t id;
  int32_t first;
  uint32_t step; /* from one number to the next */
  uint16_t value_count;
  uint16_t decimals; /* of a number */
} kws_slot_kind_t;
#endif

/* What the spotter listens for. */
typedef struct {
  const kws_word_t *words;
  kws_timing_t timing;
  uint16_t word_count;
  uint16_t wake_word; /* its place in `words` from KWS_FIRST_WORD, or 0 if there is none */
#if KWS_PHRASES
  uint16_t filler_cost; /* Q4 nats */
  uint16_t slot_count, value_count;
  const int8_t *penalties; /* that the decoder takes off the blank and each phoneme, in Q4 nats */
  const kws_node_t *nodes;
  const kws_arc_t *arcs;
  const kws_word_end_t *word_ends;
  const uint16_t *endings; /* rows of a word's place, and an addend for each code */
  const kws_slot_kind_t *slots;
  const int32_t *values;
  const char *const *names; /* of the slots and then the values; NULL in a loaded table */
  const char *texts;        /* a loaded table's words and names, each with a zero after it */
  /* A loaded word that the library also has keeps its label, and any other gets a new one. */
  uint16_t labels[KWS_MAX_WORDS];
#endif
} kws_vocabulary_t;

extern const kws_vocabulary_t kws_own_vocabulary;

/* The label of a word, which counts from 0. */
static inline uint16_t kws_label_of(const kws_vocabulary_t *vocabulary, size_t word) {
#if KWS_PHRASES
  return vocabulary->labels[word];
#else
  (void)vocabulary;
  return (uint16_t)(KWS_FIRST_WORD + word);
#endif
}

#define KWS_EXP_STEPS 64

extern const uint16_t kws_exp_coarse[KWS_EXP_STEPS]; /* exp(-i / 4) in Q15 */
extern const uint16_t kws_exp_fine[KWS_EXP_STEPS];   /* exp(-i / 256) in Q15 */

#ifdef __cplusplus
}
#endif

#endif
