package main

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/wophost/wophost/bench/peers/front"
)

// driver is how one client takes a system through its runs, one at a time. It checks each answer.
type driver interface {
	// complete starts a run that needs nobody, and sees it end.
	complete(workflow string) error
	// begin starts a run that will wait for people. Its inputs are a JSON object, or "".
	begin(workflow, inputs string) (run string, err error)
	// approve accepts the run's gate, and sees the run end.
	approve(run string) error
	// vote accepts with a notice's token, after which the run must reach the status.
	vote(n notice, status string) error
	close()
}

// expect checks the answer of a run that waits or has ended.
func expect(answer []byte, run, status string) error {
	fields := gjson.GetManyBytes(answer, "runId", "status")
	if run == "" || fields[0].Str != run || fields[1].Str != status {
		return fmt.Errorf("the answer does not show run %q as %s: %.400s", run, status, answer)
	}
	return nil
}

// expectOutputs is expect for a caller that may read the run.
func expectOutputs(answer []byte, run, status string) error {
	if status == completed && !gjson.GetBytes(answer, "outputs").IsObject() {
		return fmt.Errorf("the answer has no outputs: %.400s", answer)
	}
	return expect(answer, run, status)
}

func creationWith(workflow, inputs string) string {
	if inputs == "" {
		return creation(workflow)
	}
	return `{"workflowId":"` + workflow + `","inputs":` + inputs + `}`
}

// waitingDriver sends Prefer: wait, so each answer has the run's next stop.
type waitingDriver struct{ *client }

func newWaitingDriver(c *client) driver { return waitingDriver{c} }

var preferWait = map[string]string{"Prefer": "wait=60"}

func (d waitingDriver) start(body, status string) (string, error) {
	answer, err := d.do(request{method: http.MethodPost, path: "/runs", body: body, header: preferWait, want: http.StatusCreated})
	if err != nil {
		return "", err
	}
	run := gjson.GetBytes(answer, "runId").Str
	return run, expectOutputs(answer, run, status)
}

func (d waitingDriver) resolve(path string) ([]byte, error) {
	return d.do(request{method: http.MethodPost, path: path, body: acceptance, header: preferWait, want: http.StatusOK})
}

func (d waitingDriver) complete(workflow string) error {
	_, err := d.start(creation(workflow), completed)
	return err
}

func (d waitingDriver) begin(workflow, inputs string) (string, error) {
	return d.start(creationWith(workflow, inputs), waiting)
}

func (d waitingDriver) approve(run string) error {
	answer, err := d.resolve(gatePath(run))
	if err != nil {
		return err
	}
	return expectOutputs(answer, run, completed)
}

func (d waitingDriver) vote(n notice, status string) error {
	answer, err := d.resolve("/interrupts/" + n.token)
	if err != nil {
		return err
	}
	return expect(answer, n.run, status)
}

// pollingDriver reads the run's events after each request, which every release of wophost supports.
type pollingDriver struct {
	*client
	// seen is the last event's sequence.
	seen string
}

func newPollingDriver(c *client) driver { return &pollingDriver{client: c} }

func (d *pollingDriver) complete(workflow string) error {
	run, err := d.create(creation(workflow))
	if err != nil {
		return err
	}
	if workflow == front.ThreeCalls {
		return d.follow(run) // a poll would return after each of the run's commits
	}
	_, err = d.await(run, "", completed)
	return err
}

func (d *pollingDriver) begin(workflow, inputs string) (string, error) {
	run, err := d.create(creationWith(workflow, inputs))
	if err == nil {
		d.seen, err = d.await(run, "", waiting)
	}
	return run, err
}

func (d *pollingDriver) resolve(path, run, seen, status string) error {
	err := d.accept(run, path)
	if err == nil {
		_, err = d.await(run, seen, status)
	}
	return err
}

func (d *pollingDriver) approve(run string) error {
	return d.resolve(gatePath(run), run, d.seen, completed)
}

func (d *pollingDriver) vote(n notice, status string) error {
	return d.resolve("/interrupts/"+n.token, n.run, n.sequence, status)
}

// ingressDriver calls Restate's ingress. The request that starts a run stays open
// until the run ends, which saves Restate a send and an attach.
type ingressDriver struct {
	caller, voter *client
	// service knows the awakeable at which a run waits.
	service *client
	ended   chan error
}

func newIngressDriver(c *client, service string) driver {
	d := &ingressDriver{caller: c, voter: newClient(c.conn.Addr, ""), service: newClient(service, ""), ended: make(chan error, 1)}
	d.voter.keyed = c.keyed
	return d
}

var ingressPaths = map[string]string{
	front.ThreeNodes: "/bench/ThreeNodes", front.ThreeCalls: "/bench/ThreeCalls", front.Approval: "/bench/Approval", front.Refund: "/bench/Refund",
}

func (d *ingressDriver) call(workflow, run, inputs string) error {
	answer, err := d.caller.post(ingressPaths[workflow], `{"runId":"`+run+`","inputs":`+cmp.Or(inputs, "{}")+`}`, http.StatusOK)
	if err != nil {
		return err
	}
	return expectOutputs(answer, run, completed)
}

func (d *ingressDriver) complete(workflow string) error { return d.call(workflow, rand.Text(), "") }

func (d *ingressDriver) begin(workflow, inputs string) (string, error) {
	run := rand.Text()
	go func() { d.ended <- d.call(workflow, run, inputs) }()
	return run, nil
}

func (d *ingressDriver) approve(run string) error {
	awakeable, err := d.service.get("/gates/" + run)
	if err != nil {
		return err
	}
	return d.vote(notice{token: string(awakeable)}, completed)
}

func (d *ingressDriver) vote(n notice, status string) error {
	_, err := d.voter.post("/restate/awakeables/"+n.token+"/resolve", `"accept"`, http.StatusAccepted)
	if err != nil || status != completed {
		return err
	}
	return <-d.ended
}

func (d *ingressDriver) close() {
	d.caller.close()
	d.voter.close()
	d.service.close()
}
