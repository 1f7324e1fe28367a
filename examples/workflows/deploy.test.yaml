people:
  ada: {roles: [release-manager]}
  bob: {roles: [release-manager]}
responses:
  release: {status: 201}
  announce: {text: ok}
cases:
  - name: someone other than the author releases it
    inputs: &commit {service: billing, commit: 9f2c1ab, author: ada}
    steps:
      - {accept: gate, by: ada, refused: excluded}
      - {accept: gate, by: bob}
    expect:
      outcome: completed
      calls:
        - {url: "https://deploy.example.com/services/billing/releases", body: {commit: 9f2c1ab}}

  - name: with no answer in two hours, the team is told
    inputs: *commit
    steps:
      - pass: 1d
    expect:
      outcome: failed
      error: {code: approval_rejected, node: stop}
      gates: [{outcome: timed-out, reminders: 2}]
      calls:
        - {node: announce, at: 2h, body: {text: billing at 9f2c1ab was not deployed}}
