/* SpeexDSP with no operating system: its memory comes from main.c, and it prints nothing. */
#define OVERRIDE_SPEEX_ALLOC
#define OVERRIDE_SPEEX_FREE
#define OVERRIDE_SPEEX_FATAL
#define OVERRIDE_SPEEX_WARNING
#define OVERRIDE_SPEEX_WARNING_INT
#define OVERRIDE_SPEEX_NOTIFY

void *speex_alloc(int size);
#define speex_free(memory)
#define _speex_fatal(...) __builtin_trap()
#define speex_warning(...)
#define speex_warning_int(...)
#define speex_notify(...)
