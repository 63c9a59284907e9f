#include "network/certificate.h"

#include <dlfcn.h>
#include <mbedtls/md.h>
#include <mbedtls/version.h>
#include <mbedtls/x509_crt.h>
#include <string.h>
#include <sys/random.h>

#include "network/library.h"

enum { SHORTEST_TOKEN = 32, SCALAR_BYTES = 32 };

#define FUNCTIONS(X)                     \
  X(md_hmac)                             \
  X(md_info_from_type)                   \
  X(mpi_free)                            \
  X(mpi_init)                            \
  X(mpi_lset)                            \
  X(pk_free)                             \
  X(pk_init)                             \
  X(pk_parse_key)                        \
  X(pk_write_key_pem)                    \
  X(version_get_number)                  \
  X(x509write_crt_free)                  \
  X(x509write_crt_init)                  \
  X(x509write_crt_pem)                   \
  X(x509write_crt_set_basic_constraints) \
  X(x509write_crt_set_issuer_key)        \
  X(x509write_crt_set_issuer_name)       \
  X(x509write_crt_set_md_alg)            \
  X(x509write_crt_set_serial)            \
  X(x509write_crt_set_subject_key)       \
  X(x509write_crt_set_subject_name)      \
  X(x509write_crt_set_validity)

typedef struct tls_library {
#define MEMBER(name) __typeof__(mbedtls_##name) *name;
  FUNCTIONS(MEMBER)
} tls_library;

// Structs of the library live on our stack, so it must be of the release that we were built with.
static bool find_functions(tls_library *tls) {
  bool has_all = true;
#define FIND(name)                                                           \
  tls->name = (__typeof__(tls->name))dlsym(mr_nng.handle, "mbedtls_" #name); \
  has_all &= tls->name != NULL;
  FUNCTIONS(FIND)
  return has_all && tls->version_get_number() >> 16 == MBEDTLS_VERSION_NUMBER >> 16;
}

static int fill_randomly(void *state, unsigned char *out_bytes, size_t size) {
  (void)state;
  return getrandom(out_bytes, size, 0) == (ssize_t)size ? 0 : -1;
}

static int derive_key(const tls_library *tls, const char *token, mbedtls_pk_context *key) {
  static const unsigned char purpose[] = "meshrun: the key of a server";
  // An ECPrivateKey of RFC 5915: version 1, the scalar, and the name of the curve.
  struct {
    unsigned char head[7], scalar[SCALAR_BYTES], curve[12];
  } der = {.head = {0x30, 0x31, 0x02, 0x01, 0x01, 0x04, SCALAR_BYTES},
           .curve = {0xa0, 0x0a, 0x06, 0x08, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07}};
  int error = tls->md_hmac(tls->md_info_from_type(MBEDTLS_MD_SHA256), (const unsigned char *)token,
                           strlen(token), purpose, sizeof purpose, der.scalar);
  if (error) return error;
  der.scalar[0] &= 0x7f;  // Keeps it below the order of the curve.
#if MBEDTLS_VERSION_MAJOR < 3
  return tls->pk_parse_key(key, (const unsigned char *)&der, sizeof der, NULL, 0);
#else
  return tls->pk_parse_key(key, (const unsigned char *)&der, sizeof der, NULL, 0, fill_randomly,
                           NULL);
#endif
}

static bool sign(const tls_library *tls, mbedtls_pk_context *key, mr_certificate *certificate) {
  mbedtls_x509write_cert draft;
  mbedtls_mpi serial;
  tls->x509write_crt_init(&draft);
  tls->mpi_init(&serial);
  tls->x509write_crt_set_subject_key(&draft, key);
  tls->x509write_crt_set_issuer_key(&draft, key);
  tls->x509write_crt_set_md_alg(&draft, MBEDTLS_MD_SHA256);
  bool has_failed = tls->mpi_lset(&serial, 1) || tls->x509write_crt_set_serial(&draft, &serial) ||
                    tls->x509write_crt_set_subject_name(&draft, "CN=" MR_DERIVED_NAME) ||
                    tls->x509write_crt_set_issuer_name(&draft, "CN=" MR_DERIVED_NAME) ||
                    tls->x509write_crt_set_validity(&draft, "19700101000000", "99991231235959") ||
                    tls->x509write_crt_set_basic_constraints(&draft, 1, 0) ||
                    tls->x509write_crt_pem(&draft, (unsigned char *)certificate->text,
                                           sizeof certificate->text, fill_randomly, NULL);
  tls->mpi_free(&serial);
  tls->x509write_crt_free(&draft);
  return !has_failed;
}

mr_status mr_certificate_derive(const char *token, mr_certificate *out_certificate) {
  if (strlen(token) < SHORTEST_TOKEN) {
    return mr_status_create(MR_INVALID_ARGUMENT,
                            "TLS without a certificate file needs a random token of at least %d "
                            "characters, such as `openssl rand -hex 16` prints",
                            SHORTEST_TOKEN);
  }
  tls_library tls;
  if (!find_functions(&tls)) {
    return mr_status_create(MR_UNAVAILABLE,
                            "this nng is not built on Mbed TLS %s, so it needs certificate files",
                            MBEDTLS_VERSION_STRING);
  }
  mbedtls_pk_context key;
  tls.pk_init(&key);
  bool is_made = derive_key(&tls, token, &key) == 0 && sign(&tls, &key, out_certificate) &&
                 tls.pk_write_key_pem(&key, (unsigned char *)out_certificate->key,
                                      sizeof out_certificate->key) == 0;
  tls.pk_free(&key);
  return is_made ? MR_OK : mr_status_create(MR_INTERNAL, "Mbed TLS could not make a certificate");
}
