"""Small inputs, and what the tests ask of a cohort."""


def tsv(text):
    """Rows whose cells are parted by bars, as a file with tabs."""
    return "".join("\t".join(map(str.strip, line.split("|"))) + "\n" for line in text.strip().splitlines())


def survival(cohort, name="OS"):
    """Each patient's time, and whether it ended in the event."""
    endpoint = cohort.endpoint(name)
    statuses = cohort.column(endpoint.event).cast(str).str.strip_suffix(".0")
    return {
        patient: (time, status in endpoint.event_values)
        for patient, time, status in zip(cohort.ids, cohort.column(endpoint.time), statuses, strict=True)
        if time is not None and status is not None
    }


def altered(cohort, variable):
    """For each patient in order: 1, 0, or None for not profiled."""
    return cohort.column(variable).to_physical().to_list()


def questions(cohort):
    return [finding for finding in cohort.findings if finding.is_open]
