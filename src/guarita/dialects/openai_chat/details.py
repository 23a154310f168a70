"""Joins streamed `reasoning_details`, whose text comes in fragments and whose signature comes in one of its own."""

from msgspec.structs import replace

from guarita.wire.messages import ReasoningDetail


def join_details(fragments: list[ReasoningDetail]) -> list[ReasoningDetail]:
    groups: list[list[ReasoningDetail]] = []
    signed = False
    for fragment in fragments:
        if groups and _continues(groups[-1][0], fragment) and not (signed and (fragment.text or fragment.signature)):
            groups[-1].append(fragment)
            signed = signed or bool(fragment.signature)
        else:
            groups.append([fragment])
            signed = bool(fragment.signature)
    return [detail for detail in map(_join, groups) if detail.text or detail.summary or detail.signature or detail.data]


def _continues(first: ReasoningDetail, fragment: ReasoningDetail) -> bool:
    same_id = not (first.id and fragment.id) or first.id == fragment.id
    return first.type == fragment.type and first.index == fragment.index and same_id and not fragment.data


def _join(group: list[ReasoningDetail]) -> ReasoningDetail:
    texts = [fragment.text for fragment in group if fragment.text is not None]
    summaries = [fragment.summary for fragment in group if fragment.summary is not None]
    return replace(
        group[0],
        id=next((fragment.id for fragment in group if fragment.id), None),
        format=next((fragment.format for fragment in group if fragment.format), None),
        signature=next((fragment.signature for fragment in group if fragment.signature), None),
        text="".join(texts) if texts else None,
        summary="".join(summaries) if summaries else None,
    )
