people:
  fay: {groups: [finance]}
responses:
  look: {body: {payments: [{id: py_1, amount: 40}, {id: py_2, amount: 15}]}}
  refund: {status: 201}
cases:
  - name: a quiet night asks nobody
    trigger: nightly
    responses:
      look: {body: {payments: []}}
    expect: {outcome: completed, calls: [look], gates: []}

  - name: what is found is refunded once finance agrees
    trigger: nightly
    steps:
      - pass: 9h
      - {accept: review, by: fay}
    expect:
      outcome: completed
      gates: [{title: {contains: There are 2}, reminders: 1}]
      calls:
        - look
        - {node: refund, body: {payments: [{id: py_1}, {id: py_2}]}}

  - name: an unanswered request ends before the next night
    trigger: nightly
    steps:
      - pass: 20h
    expect: {outcome: failed, error: approval_rejected, calls: [look]}
