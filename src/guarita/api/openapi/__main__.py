import sys

from guarita.api.openapi import document

sys.stdout.buffer.write(document())
