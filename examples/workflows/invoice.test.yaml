people:
  rita: {groups: [managers]}
  max: {groups: [managers]}
  dana: {groups: [directors]}
  fay: {groups: [finance]}
responses:
  vendor: {body: {name: Paper & Co, iban: DE02120300000000202051}}
  pay: {status: 201, body: {id: tr_1}}
cases:
  - name: a small invoice needs one manager
    message: &small
      body:
        type: invoice.finalized
        data:
          object: {id: in_1, amount_due: 72050, currency: eur, metadata: {vendor: v-7, requester: rita}}
    steps:
      - {accept: manager, by: rita, refused: excluded}
      - {accept: manager, by: max}
    expect:
      outcome: completed
      gates:
        - {node: manager, title: "Pay 720.5 EUR to Paper & Co?", approvedBy: [max]}
      calls:
        - {node: vendor, url: "https://api.example.com/vendors/v-7", headers: {Authorization: Bearer token-vendors}}
        - {node: pay, body: {invoice: in_1, amount: 720.50, iban: DE02120300000000202051}}
      notes:
        - {to: [rita], title: Invoice in_1 is paid}

  - name: a large one needs finance too, and a director steps in after two days
    inputs: &large {invoiceId: in_2, vendorId: v-7, requester: rita, amount: 10000.01, currency: eur}
    steps:
      - {accept: manager, by: dana, refused: not one of the approvers}
      - pass: 2d
      - {accept: manager, by: dana}
      - pass: 2d
      - {accept: finance, by: dana, refused: excluded}
      - expect: {calls: {pay: 0}}
      - {accept: finance, by: fay}
    expect:
      outcome: completed
      calls: [vendor, {node: pay, at: 4d}]

  - name: nothing is paid when finance rejects
    inputs: *large
    steps:
      - {accept: manager, by: max}
      - {reject: finance, by: fay, comment: No purchase order}
    expect: {outcome: failed, error: approval_rejected, calls: [vendor], notes: []}

  - name: nothing is paid when nobody answers
    message: *small
    steps:
      - pass: 5d
    expect:
      outcome: failed
      gates: [{node: manager, outcome: timed-out, deciders: [max, dana]}]
      calls: [vendor]

  - name: the payment is tried again when the bank is down
    message: *small
    responses:
      pay: [{status: 503}, {status: 201}]
    steps:
      - {accept: manager, by: max}
      - pass: 1m
    expect: {outcome: completed, calls: {pay: 2}}

  - name: other events start nothing
    message: {body: {type: customer.created}}
    expect: {outcome: ignored}

  - name: another currency is refused
    inputs: {<<: *large, currency: usd}
    expect: {outcome: refused, error: {message: {contains: currency}}}
