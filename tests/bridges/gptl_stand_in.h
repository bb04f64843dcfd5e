// The documented interface of GPTL, with the additions of the fork in E3SM.
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

int GPTLinitialize(void);
int GPTLstart(const char* name);
int GPTLstop(const char* name);
int GPTLstart_handle(const char* name, void** handle);
int GPTLstop_handle(const char* name, void** handle);
int GPTLstartf(const char* name, int size);
int GPTLstopf(const char* name, int size);
int GPTLstartf_handle(const char* name, int size, void** handle);
int GPTLstopf_handle(const char* name, int size, void** handle);
int gptlstart_(const char* name, size_t size);
int gptlstop_(const char* name, size_t size);
int gptlstart_handle_(const char* name, void** handle, size_t size);
int gptlstop_handle_(const char* name, void** handle, size_t size);
int GPTLstartstop_vals(const char* name, double seconds, int calls);
int GPTLprefix_set(const char* text);
int GPTLprefix_unset(void);
int GPTLdisable(void);
int GPTLenable(void);
int GPTLpr_file(const char* path);

#ifdef __cplusplus
}
#endif
