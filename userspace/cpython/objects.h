/*
 * Reads Python objects out of a running process. They may change or be freed at any moment, so
 * every read is bounded and checked. An address of 0 stands for "none", in and out.
 */
#pragma once

#include "cpython/interpreter.h"
#include "util/alloc.h"
#include "walk/objects.h"

struct py_item {
	uint64_t key_hash; /* 0 in a dict whose keys are all strings */
	uint64_t key_addr;
	uint64_t value_addr;
};

struct py_items {
	VEC(struct py_item) items;
};

struct py_int {
	unsigned __int128 magnitude;
	bool is_negative;
};

typedef VEC(uint64_t) py_addrs;

uint64_t py_read_word(const struct interpreter *interpreter, uint64_t object_addr, int64_t offset);
/* Returns UTF-8 for the caller to free, or NULL if it isn't a str. */
char *py_read_str(const struct interpreter *interpreter, uint64_t addr);
/* Such a str can't be encoded. It is how Python keeps a file name that isn't UTF-8. */
bool py_str_has_surrogates(const struct interpreter *interpreter, uint64_t addr);
/* By the name of its type, which has under 32 characters. */
bool py_is_named_type(const struct interpreter *interpreter, uint64_t addr, const char *type_name);
/* Returns false if it isn't an int, or has over 128 bits. */
bool py_read_int(const struct interpreter *interpreter, uint64_t addr, struct py_int *out);
/* 0 if it isn't a bytes. */
uint64_t py_bytes_size(const struct interpreter *interpreter, uint64_t addr);

void py_dict_items(const struct interpreter *interpreter, uint64_t dict_addr, struct py_items *out);
/* Changes when a key is added. */
uint64_t py_dict_stamp(const struct interpreter *interpreter, uint64_t dict_addr);
/* These take an ASCII key. */
uint64_t py_dict_get(const struct interpreter *interpreter, uint64_t dict_addr, const char *key);
uint64_t py_instance_get(const struct interpreter *interpreter, uint64_t addr, const char *key);
uint64_t py_module_get(const struct interpreter *interpreter, const char *module, const char *key);
/* The main interpreter's sys.modules. */
uint64_t py_modules_addr(const struct interpreter *interpreter);
