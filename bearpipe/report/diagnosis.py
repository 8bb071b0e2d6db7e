"""A study's results and advice as JSON-compatible data. `diagnosis_text` formats them as text."""

from collections.abc import Sequence

from bearpipe.inspection.diagnosis.study import BaggingSettings, Study, Trial
from bearpipe.report.describe import ReportData

_MAX_SOLVED_LOSS_RATIO = 0.01  # relative to the constant's loss
_MIN_DOUBLING_GAIN = 0.02  # relative loss reduction from doubling the row count
_MIN_GENERALIZATION_GAP = 0.3  # 1 - training loss / held-out loss
_MIN_SETTINGS_GAIN = 0.005  # relative loss reduction needed to recommend other settings
_MIN_Z_SCORE = 2.0  # standard errors

_ADVICE_BY_VERDICT = {
    "cut short": "Training was cut short, so the curves cannot be trusted yet. Give it more --time.",
    "solved": "Almost no loss is left, so there is nothing more to learn, unless a feature leaks the label.",
    "variance": "High variance: more rows will help, and so may fewer features.",
    "bias": "High bias, or noise: more rows will do little, and only new features can help.",
}


def _diagnose_learning_curve(study: Study) -> ReportData:
    """Return the bias/variance verdict, from the last two points of the learning curve."""
    (previous_row_count, previous_trial), (row_count, full_trial) = list(study.learning_curve.items())[-2:]
    loss, constant_loss = study.compute_loss(full_trial), study.to_reported(study.constant_error)
    gain, margin = study.compute_gain(previous_trial, full_trial)
    gap = 1 - study.to_reported(full_trial.training_error) / loss if loss else 0.0
    if loss <= _MAX_SOLVED_LOSS_RATIO * constant_loss:
        name = "solved"
    elif full_trial.timed_out or previous_trial.timed_out:
        name = "cut short"
    elif gain >= max(_MIN_DOUBLING_GAIN, _MIN_Z_SCORE * margin) or (
        gap >= _MIN_GENERALIZATION_GAP and gain + margin >= _MIN_DOUBLING_GAIN
    ):
        name = "variance"
    else:
        name = "bias"
    evidence = [
        f"From {previous_row_count:,} rows to {row_count:,}, "
        f"held-out loss {'fell' if gain >= 0 else 'rose'} "
        f"by {abs(gain):.1%}, give or take {margin:.1%}.",
        f"Training loss is {abs(gap):.0%} {'below' if gap >= 0 else 'above'} held-out loss.",
        f"Held-out loss is {loss / (constant_loss or 1):.0%} of a constant's.",
    ]
    return {
        "name": name,
        "advice": _ADVICE_BY_VERDICT[name],
        "evidence": evidence,
        "gain": gain,
        "margin": margin,
        "gap": gap,
    }


def _describe_bag(study: Study, settings: BaggingSettings, trial: Trial) -> ReportData:
    return {
        **settings._asdict(),
        "bag_loss": study.compute_loss(trial),
        "member_loss": study.to_reported(trial.member_error),
        "agreement": float(trial.agreement),
        "members": round(trial.member_count),
        "distinct_members": round(trial.distinct_member_count),
        "left_out": float(trial.held_out_fraction),
        "cut_short": bool(trial.timed_out),
    }


def _diagnose_members(study: Study) -> ReportData:
    """Return whether other bagging settings lower the loss, by member strength or by diversity."""
    trials, baseline = study.corners | study.sweep, study.full_trial
    if any(trial.timed_out for trial in (baseline, *trials.values())):
        advice = "Some bags were cut short, so they cannot be compared yet. Give it more --time."
        return {"name": "cut short", "advice": advice, "change": []}
    gains = {settings: study.compute_gain(baseline, trial) for settings, trial in trials.items()}
    improvements = [
        candidate
        for candidate, (gain, margin) in gains.items()
        if gain > max(_MIN_SETTINGS_GAIN, _MIN_Z_SCORE * margin)
    ]
    if not improvements:
        advice = "The members are neither too alike nor too weak: no other setting is clearly better."
        return {"name": "balanced", "advice": advice, "change": []}
    best = max(improvements, key=lambda candidate: gains[candidate][0])
    changed_flags = [
        f"--{name.replace('_', '-')} {value}"
        for name, value, baseline_value in zip(BaggingSettings._fields, best, study.settings, strict=True)
        if value != baseline_value
    ]
    member_loss_reduction = study.to_reported(baseline.member_error) - study.to_reported(
        trials[best].member_error
    )
    is_weak = member_loss_reduction > (study.compute_loss(baseline) - study.compute_loss(trials[best])) / 2
    name, effect = ("too weak", "stronger") if is_weak else ("too alike", "more varied")
    advice = (
        f"The members are {name}: {' '.join(changed_flags)} makes them {effect}, "
        f"and the bag's loss {gains[best][0]:.1%} lower."
    )
    return {"name": name, "advice": advice, "change": changed_flags}


def _describe_study(study: Study) -> ReportData:
    report = {
        "name": study.loss.label.name,
        "loss_name": study.loss.display_name,
        "has_classes": bool(study.loss.label.classes),
        "features": study.feature_count,
        "rows_set_aside": study.row_count,
        "constant_loss": study.to_reported(study.constant_error),
        "curve": [
            {
                "rows": row_count,
                "training_loss": study.to_reported(trial.training_error),
                "held_out_loss": study.compute_loss(trial),
                "cut_short": bool(trial.timed_out),
            }
            for row_count, trial in study.learning_curve.items()
        ],
        "verdict": _diagnose_learning_curve(study),
        "bag": _describe_bag(study, study.settings, study.full_trial),
    }
    if study.corners:
        for key, trials in (("corners", study.corners), ("sweep", study.sweep)):
            report[key] = [_describe_bag(study, *pair) for pair in trials.items()]
        report["members_verdict"] = _diagnose_members(study)
    return report


def summarize_studies(studies: Sequence[Study]) -> ReportData:
    """Return the diagnosis report, with one entry per label."""
    return {"labels": [_describe_study(study) for study in studies]}
