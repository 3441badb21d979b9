/* Tells which C library a program or a library was built for. */
#pragma once

#include "symbols/elf_image.h"

bool elf_uses_musl(struct elf_image *image);
