"""A report's figures in words, for the terminal and the gallery."""

from typing import Any


def _percent(share: float | None) -> str:
    return "none" if share is None else f"{share:.1%}"


def _accuracy(figures: dict[str, Any]) -> str:
    if not figures["cases"]:
        return "no cases"
    low, high = figures["interval"]
    return f"{figures['accuracy']:.1%} of {figures['cases']:,} (95% interval {low:.1%} to {high:.1%})"


def report_rows(report: dict[str, Any]) -> list[tuple[str, str]]:
    """Pairs of a heading and its value."""
    seen, setting = report["seen"], report["setting"]
    rows = [("Accuracy, unseen photos" if seen["photos"] else "Accuracy", _accuracy(report))]
    if seen["photos"]:
        rows += [
            ("Left out as trained on", f"{seen['photos']:,} photos with {seen['cases']:,} cases"),
            ("Accuracy, full split", _accuracy(seen["full_split"])),
        ]
    if setting["sources"]:
        rows.append(("Data", ", ".join(setting["sources"])))
    rows.append(("Model", f"{setting['preset']}, supervision: {setting['supervision']}"))
    rows += [("Boxes", setting["boxes"]), ("Labels", setting["labels"]), ("A hit", setting["hit"])]
    if setting["ablation"]:
        rows.append(("Ablation", ", ".join(f"{name}={value}" for name, value in setting["ablation"].items())))
    if report["cases"]:
        rows += _answer_rows(report)
    for name, groups in report["by"].items():
        if len(groups) > 1:
            heading = name.replace("_", " ").capitalize()
            rows += [(f"{heading}: {value}", _accuracy(figures)) for value, figures in groups.items()]
    counts = {
        "Errors, counted as misses": report["errors"],
        "Left out as unlabelled": report["unlabelled"],
        "Left out as known phrases": report["known_phrases"],
    }
    return rows + [(heading, f"{count:,}") for heading, count in counts.items() if count]


def _answer_rows(report: dict[str, Any]) -> list[tuple[str, str]]:
    refusals, error = report["refusals"], report["calibration_error"]
    refused = f"{_percent(refusals['others_refused'])} of cases with a target"
    if refusals["absent_cases"]:
        refused = f"{_percent(refusals['absent_refused'])} of {refusals['absent_cases']:,} absent; {refused}"
    rows = [
        ("Average per photo", f"{_percent(report['accuracy_per_photo'])} over {report['photos']:,} photos"),
        ("Chance", _percent(report["chance"])),
        ("Proposal recall", _percent(report["proposal_recall"])),
        ("Refused", refused),
        ("Calibration error", "none" if error is None else f"{error:.3f}"),
    ]
    if facts := report["facts"]:
        rows += [
            ("Gold fact is known", f"{_percent(facts['in_knowledge_base'])} of {facts['cases']:,}"),
            (f"Coarse recall@{report['setting']['top_k'] or 'K'}", _percent(facts["coarse_recall"])),
            ("Fact grounding", _percent(facts["grounding_accuracy"])),
            ("Gold fact in top 3 evidence", _percent(facts["in_top_3_evidence"])),
        ]
    return rows
