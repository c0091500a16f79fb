#include "mbedtls/base64.h"
#include "mbedtls/bignum.h"
#include "mbedtls/chachapoly.h"
#include "mbedtls/gcm.h"
#include "mbedtls/md.h"
#include "mbedtls/sha512.h"

static unsigned char key[32], text[64], output[128], tag[16];
static mbedtls_gcm_context gcm;
static mbedtls_chachapoly_context chacha;
static mbedtls_mpi base, modulus, power;

int main(void) {
    size_t length;
    int failed = mbedtls_sha512_ret(text, 64, output, 0);
    failed |= mbedtls_md_hmac(mbedtls_md_info_from_string("SHA256"), key, 32, text, 64, output);
    failed |= mbedtls_gcm_setkey(&gcm, MBEDTLS_CIPHER_ID_AES, key, 256);
    failed |= mbedtls_gcm_crypt_and_tag(&gcm, 1, 64, key, 12, 0, 0, text, output, 16, tag);
    failed |= mbedtls_chachapoly_setkey(&chacha, key);
    failed |= mbedtls_chachapoly_encrypt_and_tag(&chacha, 64, key, 0, 0, text, output, tag);
    failed |= mbedtls_base64_encode(output, sizeof output, &length, text, 64);
    failed |= mbedtls_mpi_read_string(&base, 10, "123456789123456789");
    failed |= mbedtls_mpi_read_string(&modulus, 10, "170141183460469231731687303715884105727");
    failed |= mbedtls_mpi_exp_mod(&power, &base, &base, &modulus, 0);
    return failed | mbedtls_mpi_write_string(&power, 10, (char *)output, sizeof output, &length);
}
