/* Messages whose payload is a file. Private to this folder. False only when the sink gave up. */
#pragma once

#include "schema/decode/readings.h"

MUST_USE bool decode_file_payload(struct decoding *decoding);
/* For a file whose bytes are elsewhere. */
MUST_USE bool decode_file_facts(struct decoding *decoding, const struct file_facts *facts);
