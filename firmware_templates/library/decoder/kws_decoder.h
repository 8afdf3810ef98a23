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

/* A way in which a path goes on. */
typedef struct {
  uint16_t arc;
  uint8_t path, cost;
} kws_way_t;

#define KWS_RANKS (((KWS_BEAM + KWS_COST_LIMIT + KWS_INSERTION_BONUS) >> KWS_BUCKET_SHIFT) + 1)

/* Once the ways are ranked, the same memory finds the new path at a node. */
typedef union {
  uint16_t counts[KWS_RANKS];
  uint8_t newest[KWS_NODE_CHAINS]; /* from 1, for each remainder of a node's number */
  uint32_t words[(KWS_RANKS * 2 > KWS_NODE_CHAINS ? KWS_RANKS * 2 + 31 : KWS_NODE_CHAINS) / 32][8];
} kws_ranks_t;

/* What a step works with. It needs no set-up and holds nothing between steps. */
typedef struct {
  uint8_t costs[KWS_PHONEME_OUTPUTS];
  int32_t best;       /* the most evidence before this step */
  int32_t max_gain;   /* the filler's cost and the insertion bonus */
  int32_t limit;      /* how far behind the best a path may be */
  int32_t cut, spare; /* from this far behind, only so many more are kept */
  kws_ranks_t table;
  kws_way_t ways[KWS_PATHS];
  uint8_t older[1 + KWS_PATHS]; /* the next in a chain of `newest` */
} kws_decoder_scratch_t;

void kws_decoder_init(kws_decoder_t *decoder);

/* Takes the Q8 logits of the blank and the phonemes, or NULL for a hop that is asleep. Such a hop
 * leaves `scratch` as it is. Writes the report only if there is one. */
void kws_decoder_step(kws_decoder_t *decoder, kws_decoder_scratch_t *scratch,
                      const kws_vocabulary_t *vocabulary, const int16_t *logits,
                      kws_report_t *report);

/* How many hops ago the oldest of the promising paths began, or 0. */
uint16_t kws_decoder_begun(const kws_decoder_t *decoder);

#ifdef __cplusplus
}
#endif

#endif
