/* Preloaded, it makes each capture fail to encode, as one of over 1 GiB does. */
#include <zlib.h>

int compress(Bytef *dest, uLongf *destLen, const Bytef *source, uLong sourceLen)
{
	*dest = 0;
	*destLen = 0;
	return Z_BUF_ERROR;
}
