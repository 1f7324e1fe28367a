people:
  olga: {}
  sam: {groups: [sales]}
responses:
  ship: {status: 202}
cases:
  - name: a large order waits for sales, and holds up no other
    startedBy: olga
    inputs:
      orders: [{id: o-1, total: 5000}, {id: o-2, total: 20}]
    steps:
      - {post: ship, item: 1, value: {tracking: T-2}}
      - expect: {children: [waiting, completed]}
      - {accept: approve, item: 0, by: sam}
      - {post: ship, item: 0, value: {tracking: T-1}}
    expect:
      outcome: completed
      calls:
        - {item: 1, url: "https://shop.example.com/orders/o-2/shipments"}
        - {item: 0, url: "https://shop.example.com/orders/o-1/shipments"}
      nodes:
        each:
          outputs:
            results: [{outputs: {tracking: T-1}}, {outputs: {tracking: T-2}}]
      notes: [{to: [olga], title: "2 shipped, 0 rejected, 0 failed"}]

  - name: orders that go wrong are counted, and the rest are shipped
    startedBy: olga
    inputs:
      orders: [{id: o-1, total: 5000}, {id: o-2, total: 20}, {id: o-3, total: 30}, {id: o-4, total: 40}]
    responses:
      ship: {when: {item: 1}, status: 422, body: {error: out of stock}}
    steps:
      - {reject: approve, by: sam}
      - {post: ship, item: 2, value: {tracking: T-3}}
      - pass: 1d
    expect:
      outcome: completed
      children:
        - {error: approval_rejected}
        - {error: {message: {contains: out of stock}}}
        - completed
        - {error: interrupt_expired}
      notes: [{at: 1d, title: "1 shipped, 1 rejected, 2 failed"}]
