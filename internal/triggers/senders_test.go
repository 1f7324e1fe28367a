package triggers_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/triggers"
	"github.com/wophost/wophost/internal/workflow"
)

const (
	realSenders = `
id: event
variables: [{name: ref, type: string}, {name: amount, type: number}, {name: items, type: array}]
nodes: [{id: n, type: core.setVariable, config: {name: status, value: seen}}]
triggers:
  - webhook
  - {id: list, type: webhook, config: {inputs: {items: body, ref: batch}}}
  - {id: stripe, type: webhook, config: {verify: stripe, when: body.type == "invoice.paid", inputs: {amount: body.data.total / 100, ref: "in-${body.id}"}}}
  - {id: github, type: webhook, config: {verify: github, when: 'headers["X-GitHub-Event"] == "push"'}}
  - {id: shopify, type: webhook, config: {verify: shopify, inputs: "${body.order}"}}
  - {id: slack, type: webhook, config: {verify: slack}}
  - {id: svix, type: webhook, config: {verify: svix}}`
	sendersSecret = "whsec_c2VuZGVycy1vd24ta2V5"
)

func mac(key, text string) []byte {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(text))
	return h.Sum(nil)
}

func headers(pairs ...string) http.Header {
	header := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		header.Set(pairs[i], pairs[i+1])
	}
	return header
}

// signAs signs as each sender's own documentation says.
func signAs(sender string, at time.Time, body string) http.Header {
	seconds := fmt.Sprint(at.Unix())
	switch sender {
	case "stripe":
		return headers("Stripe-Signature", "t="+seconds+",v1=00,v1="+hex.EncodeToString(mac(sendersSecret, seconds+"."+body))+",v0=00")
	case "github":
		return headers("X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac(sendersSecret, body)), "X-GitHub-Event", "push", "X-GitHub-Delivery", seconds)
	case "shopify":
		return headers("X-Shopify-Hmac-Sha256", base64.StdEncoding.EncodeToString(mac(sendersSecret, body)), "X-Shopify-Webhook-Id", seconds)
	case "slack":
		return headers("X-Slack-Signature", "v0="+hex.EncodeToString(mac(sendersSecret, "v0:"+seconds+":"+body)), "X-Slack-Request-Timestamp", seconds)
	case "svix":
		signature := base64.StdEncoding.EncodeToString(mac("senders-own-key", "msg_1."+seconds+"."+body))
		return headers("svix-id", "msg_1", "svix-timestamp", seconds, "svix-signature", "v1,AAAA v1,"+signature)
	default:
		return sign(sendersSecret, "", at, body)
	}
}

func (f *fixture) storeSecret(triggerID, secret string) {
	f.t.Helper()
	hook, err := f.SetSecret(f.t.Context(), admin, "event", triggerID, triggers.SenderSecret{Secret: secret}, nil)
	if read, _ := f.Get(f.t.Context(), admin, "event", triggerID); err != nil || hook != read || hook.Secret != "" || !hook.SenderSecret {
		f.t.Fatalf("%+v: %v", hook, err)
	}
}

func (f *fixture) post(triggerID string, header http.Header, body string) (triggers.Receipt, error) {
	return f.Receive(f.t.Context(), triggers.Address{Tenant: "acme", WorkflowID: "event", TriggerID: triggerID}, header, []byte(body))
}

// send stores the sender's secret and posts a message signed with it. Further headers come in pairs.
func (f *fixture) send(sender, body string, more ...string) (triggers.Receipt, error) {
	f.storeSecret(sender, sendersSecret+"\n")
	header := signAs(sender, f.clock.Now(), body)
	for name, values := range headers(more...) {
		header[name] = values
	}
	return f.post(sender, header, body)
}

func (f *fixture) inputsOf(receipt triggers.Receipt, err error) string {
	f.t.Helper()
	if err != nil {
		return err.Error()
	}
	log, err := f.engine.Read(f.t.Context(), receipt.RunID, -1)
	if err != nil {
		f.t.Fatal(receipt, err)
	}
	inputs, _ := expr.Plain(log.Events[0].JSON).At("payload", "inputs")
	return inputs.Text()
}

func (f *fixture) recent(triggerID string) (lines []string) {
	f.t.Helper()
	recent, err := f.Recent(f.t.Context(), admin, "event", triggerID)
	if err != nil {
		f.t.Fatal(err)
	}
	for _, m := range recent.Messages {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(m.Outcome, " ", m.Event, " ", m.Reason)), " "))
	}
	return lines
}

func TestEachSenderIsVerifiedAndItsRetriesAreKnown(t *testing.T) {
	f := open(t)
	for sender, c := range map[string]struct {
		body, inputs string
		signsTime    bool
	}{
		"stripe":  {`{"id":"evt_1","type":"invoice.paid","data":{"total":1999}}`, `{"amount":19.99,"ref":"in-evt_1"}`, true},
		"github":  {`{"ref":"main"}`, `{"ref":"main"}`, false},
		"shopify": {`{"order":{"amount":10.50,"status":"paid"}}`, `{"amount":10.50}`, false},
		"slack":   {`{"event_id":"Ev1","ref":"r"}`, `{"event_id":"Ev1","ref":"r"}`, true},
		"svix":    {`{"ref":"r"}`, `{"ref":"r"}`, true},
	} {
		if _, err := f.post(sender, signAs(sender, f.clock.Now(), c.body), c.body); !fault.Is(err, fault.Unauthenticated) {
			t.Errorf("%s before its secret is stored: %v", sender, err)
		}
		first, err := f.send(sender, c.body)
		if got := f.inputsOf(first, err); got != c.inputs {
			t.Errorf("%s: the inputs are %s", sender, got)
		}
		captured := signAs(sender, f.clock.Now(), c.body)
		for _, header := range []http.Header{{}, signAs(sender, f.clock.Now(), c.body+" "), sign(sendersSecret, "", f.clock.Now(), c.body)} {
			if _, err := f.post(sender, header, c.body); !fault.Is(err, fault.Unauthenticated) {
				t.Errorf("%s with %v: %v", sender, header, err)
			}
		}
		f.clock.Advance(3 * 24 * time.Hour)
		if !c.signsTime {
			f.clock.Advance(1000 * 24 * time.Hour)
		}
		if err := f.Prune(t.Context()); err != nil {
			t.Fatal(err)
		}
		if _, err := f.post(sender, captured, c.body); fault.Is(err, fault.Unauthenticated) != c.signsTime {
			t.Errorf("%s, replayed: %v", sender, err)
		}
		if retry, err := f.post(sender, signAs(sender, f.clock.Now(), c.body), c.body); err != nil || !retry.Duplicate || retry.RunID != first.RunID {
			t.Errorf("%s, retried: %+v, %v", sender, retry, err)
		}
	}
	f.wantRows("runs", 5)
}

// The example in GitHub's "Validating webhook deliveries". Its body is no JSON, so passing the signature gives 400.
func TestGitHubsOwnExample(t *testing.T) {
	f := open(t)
	f.storeSecret("github", "It's a Secret to Everybody")
	header := headers("X-Hub-Signature-256", "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17")
	if _, err := f.post("github", header, "Hello, World!"); !fault.Is(err, fault.Validation) {
		t.Error(err)
	}
}

func TestMessagesAreReadAsTheyArrive(t *testing.T) {
	f := open(t)
	const form = "application/x-www-form-urlencoded"
	deep := strings.Repeat("[", 64) + strings.Repeat("]", 64)
	for _, c := range []struct{ sender, contentType, body, want string }{
		{"webhook", "", "\ufeff" + `{"ref":"bom"}`, `{"ref":"bom"}`},
		{"webhook", "", "\xff\xfe{\x00\"\x00a\x00\"\x00:\x001\x00}\x00", `{"a":1}`},
		{"webhook", form, `{"ref":"a=b"}`, `{"ref":"a=b"}`},
		{"webhook", "", `{"ref":"own","status":"paid","Amount":1,"other":1}`, `{"other":1,"ref":"own"}`},
		{"webhook", "", `{"ref":"cut \ud83d"}`, "{\"ref\":\"cut \ufffd\"}"},
		{"webhook", "", `{"ref":"r","x":1,"x":2,"y":{"z":1,"z":2},"latin":"` + "\xe9" + `","deep":` + deep + `}`, `{"ref":"r"}`},
		{"webhook", "", `{"amount":1,"amount":2}`, `member "amount" is given more than once`},
		{"webhook", "", `{"ref":"` + "\xe9" + `"}`, `member "ref" is not valid UTF-8`},
		{"webhook", "", `[1]`, "as in {items: body}"},
		{"list", "", `[{"id":1},{"id":2}]`, `{"items":[{"id":1},{"id":2}],"ref":"batch"}`},
		{"webhook", form, `ref=007&amount=10.50&items=a&tag=x&tag=y+z`, `{"amount":10.50,"items":["a"],"ref":"007","tag":["x","y z"]}`},
		{"webhook", form, `amount=1,200`, "inputs.amount must be a number"},
		{"github", form, "payload=" + url.QueryEscape(`{"ref":"form"}`), `{"ref":"form"}`},
		{"slack", form, "command=%2Fdeploy&ref=main", `{"command":"/deploy","ref":"main"}`},
		{"stripe", "", `{"id":"e1","type":"invoice.paid","data":{}}`, "the trigger's inputs: cannot evaluate `body.data.total / 100`: body.data.total has no value"},
		{"stripe", "", `{"id":"e2","type":7}`, "the trigger's when: cannot evaluate"},
	} {
		if got := f.inputsOf(f.send(c.sender, c.body, "Content-Type", c.contentType)); !strings.Contains(got, c.want) {
			t.Errorf("%.60q: got %s", c.body, got)
		}
	}
}

func TestPingsAndUnwantedEventsStartNothing(t *testing.T) {
	f := open(t)
	const form = "application/x-www-form-urlencoded"
	for _, c := range []struct {
		sender, body string
		headers      []string
		want         triggers.Receipt
	}{
		{"slack", `{"type":"url_verification","challenge":"c1"}`, nil, triggers.Receipt{Challenge: "c1", Wants200: true}},
		{"slack", `ssl_check=1&token=t`, []string{"Content-Type", form, "X-Slack-Signature", ""}, triggers.Receipt{Wants200: true}},
		{"github", `{"zen":"Keep it simple.","hook_id":1}`, nil, triggers.Receipt{}},
		{"stripe", `{"id":"evt_2","type":"invoice.voided"}`, nil, triggers.Receipt{Ignored: true}},
		{"github", `{"ref":"main"}`, []string{"X-GitHub-Event", "delete"}, triggers.Receipt{Ignored: true}},
		// The same request, passed off as a push.
		{"github", `{"ref":"main"}`, nil, triggers.Receipt{Ignored: true}},
	} {
		if got, err := f.send(c.sender, c.body, c.headers...); err != nil || got != c.want {
			t.Errorf("%s: %+v, %v", c.body, got, err)
		}
	}
	f.wantRows("runs", 0)
}

func TestRecentMessagesSayWhyAndAreBounded(t *testing.T) {
	f := open(t)
	const paid = `{"id":"evt_1","type":"invoice.paid","data":{"total":1}}`
	_, unsigned := f.post("stripe", http.Header{}, paid)
	_, noHook := f.post("none", http.Header{}, paid)
	if unsigned == nil || noHook == nil || unsigned.Error() != noHook.Error() {
		t.Errorf("a stranger can tell %v from %v", unsigned, noHook)
	}
	_, _ = f.post("stripe", signAs("stripe", f.clock.Now(), paid), paid)
	for _, body := range []string{paid, paid, `{"id":"evt_2","type":"invoice.voided"}`, `{"id":"evt_3"}`} {
		_, _ = f.send("stripe", body)
	}
	want := strings.Join([]string{
		"refused the trigger's when: cannot evaluate `body.type == \"invoice.paid\"`: body.type has no value",
		"ignored invoice.voided the trigger's when is false for it",
		"duplicate invoice.paid",
		"started invoice.paid",
		"refused the signature does not match the body and the secret; if the sender has a secret of its own, store it",
		"refused the request has no Stripe-Signature header",
	}, "\n")
	if got := strings.Join(f.recent("stripe"), "\n"); got != want {
		t.Errorf("got\n%s", got)
	}

	for i := range 300 {
		if _, _ = f.post("stripe", http.Header{}, paid); i%30 == 0 {
			f.clock.Advance(time.Minute)
		}
	}
	if lines := f.recent("stripe"); len(lines) != 24 || lines[23] != "started invoice.paid" {
		t.Errorf("after a flood: %q", lines)
	}
	for _, left := range []int{104, 0} {
		if err := f.Prune(t.Context()); err != nil {
			t.Fatal(err)
		}
		f.wantRows("hook_log", left)
		f.clock.Advance(31 * 24 * time.Hour)
	}
}

func TestAStoredSecretReplacesTheOneBefore(t *testing.T) {
	f := open(t)
	derived, _ := f.Get(t.Context(), admin, "event", "webhook")
	works := func(secret string, want bool) {
		t.Helper()
		if _, err := f.post("webhook", sign(secret, "", f.clock.Now(), `{"a":1}`), `{"a":1}`); (err == nil) != want {
			t.Errorf("%s: %v", secret, err)
		}
	}
	f.storeSecret("webhook", "first secret")
	works(derived.Secret, false)
	works("first secret", true)
	rotated, err := f.Rotate(t.Context(), admin, "event", "webhook", triggers.Rotation{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	works("first secret", true)
	works(rotated.Secret, true)
	f.clock.Advance(24 * time.Hour)
	works("first secret", false)
	if _, err := f.SetSecret(t.Context(), admin, "event", "svix", triggers.SenderSecret{Secret: "not base64!"}, nil); !fault.Is(err, fault.Validation) {
		t.Error(err)
	}
}

func TestMistakesInATriggerAreFoundAtLoad(t *testing.T) {
	for config, want := range map[string]string{
		`verify: strype`:                       `did you mean "stripe"`,
		`when: event.type == "x"`:              "reads only body and headers",
		`when: body.type ==`:                   "ends too early",
		`when: "${body.a} and ${body.b}"`:      "one expression",
		`inputs: {amout: body.total}`:          `did you mean "amount"`,
		`inputs: {}`:                           `"amount" is required`,
		`inputs: {amount: "${secrets.KEY}"}`:   "only in the config of a fetch",
		`inputs: {amount: body.total * other}`: "reads only body and headers",
		`inputs: [body]`:                       "each input's name",
	} {
		source := "id: w\nvariables: [{name: amount, type: number, required: true}]\nnodes: [{id: n, type: core.noop}]\ntriggers: [{type: webhook, config: {" + config + "}}]"
		if _, err := workflow.Parse("w.yaml", []byte(source), nodes.NewCatalog()); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "w.yaml:4") {
			t.Errorf("%s: %v", config, err)
		}
	}
}
