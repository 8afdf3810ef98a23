/* Follows phrases and sentences through the network's phoneme outputs, by a Viterbi beam search. */
#ifndef KWS_DECODER_H
#define KWS_DECODER_H

#include <stdbool.h>
#include <stdint.h>

#include "kws_tables.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Costs and evidence are nats in Q4, and times are hops of the decoder's clock. */
typedef struct {
  /* These two share a word, which aligns a path so that it is copied by words. */
  signed int evidence : 16; /* what it has paid less than the filler */
  unsigned int node : 16;   /* where it is */
  uint16_t arc;             /* that led there */
  uint16_t cost, word_cost; /* in all, and since the last word's end */
  uint16_t worst_word;      /* the most that a word has cost past its allowance */
  uint16_t start, end;      /* of its first and its last phoneme */
  uint8_t depth;            /* its phonemes */
  uint8_t margin;           /* over the best path that it met with another meaning */
  uint16_t codes[1 + KWS_MAX_SLOTS];
} kws_path_t;

typedef enum {
  KWS_SURE,
  KWS_CLOSE_CALL,
  KWS_NEAR_MISS,
  KWS_MORE_SPEECH,
  KWS_UNCLEAR_WORD
} kws_doubt_t;

/* The times of its path are hops before the one in which it was reported. */
typedef struct {
  kws_path_t path;
  uint8_t word; /* its place in the vocabulary from KWS_FIRST_WORD, or 0 if there is no report */
  uint8_t doubt;
  int16_t score;
} kws_report_t;

typedef struct {
  kws_path_t paths[2][KWS_PATHS + 1]; /* those of this step and of the last, then the root */
  kws_path_t candidate;               /* the best complete path */
  int16_t unfinished;                 /* the most evidence of a longer path since then */
  uint16_t clock;
  uint8_t candidate_word; /* 0 if there is no candidate */
  uint8_t current;        /* which of the `paths` */
  uint8_t count;
  uint8_t lead_in;
  bool spoke; /* whether the last step's best output was a phoneme */
} kws_decoder_t;

void kws_decoder_init(kws_decoder_t *decoder);

/* Takes the Q8 logits of the blank and the phonemes, or NULL for a hop that is asleep. Writes the
 * report only if there is one. */
void kws_decoder_step(kws_decoder_t *decoder, const kws_vocabulary_t *vocabulary,
                      const int16_t *logits, kws_report_t *report);

/* How many hops ago the oldest of the promising paths began, or 0. */
uint16_t kws_decoder_begun(const kws_decoder_t *decoder);

#ifdef __cplusplus
}
#endif

#endif
