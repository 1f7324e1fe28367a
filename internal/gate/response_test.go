package gate

import (
	"testing"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/identity"
)

type nobodyOnRecord struct{}

func (nobodyOnRecord) Lookup(who identity.Identity) (identity.Member, error) {
	return identity.Member{Identity: who}, nil
}
func (nobodyOnRecord) Named(identity.Names) ([]identity.Member, bool, error)  { return nil, true, nil }
func (nobodyOnRecord) StandsInFor(identity.Member) ([]identity.Member, error) { return nil, nil }

// check wants a response to be taken if the field is empty, and otherwise refused for that field.
func check(t *testing.T, request Request, value, field string) {
	t.Helper()
	_, err := (&Gate{Request: request}).Decide(identity.Member{}, "", []byte(value), Env{People: nobodyOnRecord{}})
	if err == nil && field != "" || err != nil && fault.From(err).Details.Field != "resumeValue."+field {
		t.Errorf("%s: got %v, want a refusal of %q", value, err, field)
	}
}

func approvalOf(artifact string) Request {
	return Request{Kind: Approval, Data: expr.Plain([]byte(`{"actions":["accept","reject","edit-accept"],"artifactData":` + artifact + `}`))}
}

func TestAVoteHasOnlyMembersThatAreRead(t *testing.T) {
	request := approvalOf("1")
	for value, field := range map[string]string{
		`{"action":"accept","artifact":{"amount":90}}`: "artifact", `{"action":"accept","approved":false}`: "approved",
		`{"action":"reject","reason":"x"}`: "reason", `{"action":"reject","editedArtifactData":2}`: "editedArtifactData",
		`{"action":"accept","voter":"a","decidedBy":"b","decidedAt":"c"}`: "",
	} {
		check(t, request, value, field)
	}
	request.ResumeSchema = []byte(`{"required":["ticket"],"allOf":[{"properties":{"cost":{"properties":{"code":{}}}}}]}`)
	for value, field := range map[string]string{`{"action":"accept","ticket":1,"cost":{}}`: "", `{"action":"accept","ticket":1,"code":1}`: "code", `{"action":"reject"}`: ""} {
		check(t, request, value, field)
	}
}

func TestAnEditKeepsMembersAndTypes(t *testing.T) {
	request := approvalOf(`{"n":1e400,"note":null,"lines":[{"sku":"a","qty":1},{"sku":"b"}],"tags":[]}`)
	edit := func(artifact string) string { return `{"action":"edit-accept","editedArtifactData":` + artifact + `}` }
	for artifact, member := range map[string]string{
		`{"n":2.5,"note":"x","lines":[{"sku":"c"}],"tags":[1]}`: "",
		`{"n":"hello","note":null,"lines":[],"tags":[]}`:        "editedArtifactData.n",
		`{"n":null,"note":null,"lines":[],"tags":[]}`:           "editedArtifactData.n",
		`{"n":2}`: "editedArtifactData.lines",
		`{"n":2,"note":null,"lines":[],"tags":[],"more":1}`:          "editedArtifactData.more",
		`{"n":2,"note":null,"lines":[{"qty":1}],"tags":[]}`:          "editedArtifactData.lines.0.sku",
		`{"n":2,"note":0,"lines":[{"sku":"a","qty":"1"}],"tags":[]}`: "editedArtifactData.lines.0.qty",
	} {
		check(t, request, edit(artifact), member)
	}
	bySchema := request
	bySchema.ArtifactSchema = []byte(`{"required":["other"]}`)
	check(t, bySchema, edit(`{"other":1}`), "")
	check(t, bySchema, edit(`{"n":1}`), "editedArtifactData")
	request.ResumeSchema = []byte(`{"properties":{"editedArtifactData":{"type":"string"}}}`)
	check(t, request, edit(`"hello"`), "")
}

func TestAnEventMustAgreeWithItsCorrelation(t *testing.T) {
	request := Request{Kind: ExternalEvent, Data: expr.Plain([]byte(`{"correlation":{"order":7,"shop":{"id":"a"}}}`))}
	for value, field := range map[string]string{
		`{"order":7.0,"paid":true}`: "", `{"order":"7"}`: "", `{"shop":{"name":"x"}}`: "", `"done"`: "",
		`{"order":8}`: "order", `{"order":null}`: "order", `{"shop":{"id":"b"}}`: "shop.id", `{"correlation":{"order":8}}`: "correlation.order",
	} {
		check(t, request, value, field)
	}
}

func TestQuestionsAreRequiredUnlessOptional(t *testing.T) {
	request := Request{Kind: Clarification, Optional: []string{"b"}, Data: expr.Plain([]byte(`{"questions":[{"id":"a","schema":{"format":"email"}},{"id":"b"}]}`))}
	for value, field := range map[string]string{
		`{"answers":[{"id":"a","answer":"a@example.com"}]}`: "", `{"answers":[{"id":"b","answer":1}]}`: "answers",
		`{"answers":[{"id":"a","answer":"nobody"}]}`: "answers[0].answer", `{"answers":[{"id":"a","answer":" "}]}`: "answers[0].answer",
		`{"answers":[{"id":"a","answer":"a@example.com"}],"note":1}`: "note",
	} {
		check(t, request, value, field)
	}
}
