/* The Patient page shows either a typed patient or one of the cohort, so choosing one clears the other. */
window.dash_clientside = Object.assign(window.dash_clientside ?? {}, {
  patient: {
    typed(clicks, submits, typed, ids, [ticked]) {
      if (!clicks && !submits.some(Boolean)) return;
      const values = ids.flatMap((id, index) => (`${typed[index] ?? ""}`.trim() ? [`${id.typed}=${typed[index]}`] : []));
      if (!values.length) return void window.cohortLens.say("Fill in at least one value.", true);
      document.querySelector(".new-patient details").open = false;
      setTimeout(() => window.cohortLens.go({ options: { values, sequenced: ticked?.length ? true : null, patient: null } }));
    },
  },
});
