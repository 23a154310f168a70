"""Mutations that keep JSON well formed. With flipped bytes alone, few inputs would get past the decoder."""

import json

_EDGES = [None, True, False, 0, -1, 1.5, 2**64, "", "ç", [], {}]


def parse(data, *types):
    """The input as a list that starts with values of these types, or None."""
    try:
        value = json.loads(data)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return None
    return value if type(value) is list and tuple(map(type, value[: len(types)])) == types else None


def subtrees(value):
    yield value
    if type(value) in (dict, list):
        for member in value.values() if type(value) is dict else value:
            yield from subtrees(member)


def mutate(data, pool, random, flip):
    """`pool` holds the JSON of every part of the seeds, and `flip` is libFuzzer's own mutation of bytes."""
    root = parse(data)
    if not root or random.random() < 0.1:
        return flip(data)
    holder = random.choice([each for each in subtrees(root) if type(each) in (dict, list) and each])
    key = random.choice(list(holder) if type(holder) is dict else range(len(holder)))
    old, donor = holder[key], json.loads(random.choice(pool))
    match random.randrange(6):
        case 0:
            del holder[key]
        case 1:
            holder[key] = random.choice([donor, *_EDGES])
        case 2 if type(old) is str:
            holder[key] = flip(old.encode()).decode(errors="ignore")
        case 3 if type(old) is type(donor) is str:
            cut = random.randint(0, len(old))
            holder[key] = old[:cut] + donor + old[cut:]
        case 2 | 3 | 4 if type(holder) is list:
            holder.insert(key, random.choice([old, donor]))
        case 2 | 3 | 4 if type(donor) is dict and donor:
            holder.update([random.choice(list(donor.items()))])
        case _:
            alike = (json.loads(each) for each in random.choices(pool, k=20))
            holder[key] = next((each for each in alike if type(each) is type(old)), donor)
    return json.dumps(root).encode()


def cut_up(whole, random):
    edges = sorted(random.choices(range(len(whole) + 1), k=random.choice([1, 5, 30])))
    return [whole[start:end] for start, end in zip([0, *edges], [*edges, None], strict=True)]
