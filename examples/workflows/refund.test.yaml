people:
  ada: {groups: [finance]}
  bob: {groups: [finance]}
  clerk: {groups: [finance]}
responses:
  check: {body: {amount: 720}}
  pay: {status: 201}
  tell: {status: 202}
cases:
  - name: up to 500 is paid at once
    inputs: &refund {refundId: r-1, email: customer@example.com}
    responses:
      check: {body: {amount: 500}}
    expect:
      outcome: completed
      gates: []
      calls:
        - check
        - {node: pay, headers: {Authorization: Bearer secret-PAYMENTS_KEY}, body: {refundId: r-1, amount: 500}}
        - {node: tell, body: {to: customer@example.com, text: We have refunded 500.}}

  - name: more needs two people, and not the one who asked
    startedBy: clerk
    inputs: *refund
    steps:
      - {accept: approve, by: clerk, refused: you started this run}
      - {accept: approve, by: ada}
      - expect: {outcome: waiting, calls: [check]}
      - {accept: approve, by: bob}
    expect: {outcome: completed, calls: [check, pay, tell]}

  - name: three days of silence pay nothing
    inputs: *refund
    steps:
      - pass: 3d
    expect: {outcome: failed, error: approval_rejected, calls: [check]}
