#include "base/spelling.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"

enum { LONGEST_NAME = 127 };

static bool is_same_letter(char a, char b) {
  return tolower((unsigned char)a) == tolower((unsigned char)b);
}

// The fewest letters to add, drop, change or swap. `b` has at most LONGEST_NAME.
static int64_t edit_distance(const char *a, const char *b) {
  int64_t rows[3][LONGEST_NAME + 1];
  int64_t length = (int64_t)strlen(b);
  for (int64_t j = 0; j <= length; j++) rows[0][j] = j;
  int64_t i = 0;
  while (a[i]) {
    i++;
    int64_t *row = rows[i % 3];
    const int64_t *above = rows[(i - 1) % 3];
    row[0] = i;
    for (int64_t j = 1; j <= length; j++) {
      int64_t changed = above[j - 1] + !is_same_letter(a[i - 1], b[j - 1]);
      row[j] = mr_min(changed, mr_min(above[j], row[j - 1]) + 1);
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = mr_min(row[j], rows[(i - 2) % 3][j - 2] + 1);
      }
    }
  }
  return rows[i % 3][length];
}

bool mr_is_nearer_name(const char *word, const char *candidate, const char *best) {
  int64_t length = (int64_t)strlen(word);
  if (!*candidate || length > LONGEST_NAME) return false;
  int64_t distance = edit_distance(candidate, word);
  bool is_close = distance <= 1 + (length + 1) / 4 && distance < length;
  return is_close && (!best || distance < edit_distance(best, word));
}

mr_suggestion mr_suggest(const char *word, const char *names) {
  char best[LONGEST_NAME + 1] = "";
  while (*(names += strspn(names, ", "))) {
    char candidate[sizeof best];
    int length = (int)strcspn(names, ", ");
    snprintf(candidate, sizeof candidate, "%.*s", length, names);
    if (mr_is_nearer_name(word, candidate, *best ? best : NULL)) {
      memcpy(best, candidate, sizeof best);
    }
    names += length;
  }
  mr_suggestion suggestion = {""};
  if (*best) snprintf(suggestion.text, sizeof suggestion.text, " (did you mean '%s'?)", best);
  return suggestion;
}
