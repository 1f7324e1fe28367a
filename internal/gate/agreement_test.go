package gate

import (
	"testing"

	"github.com/wophost/wophost/internal/identity"
	"github.com/wophost/wophost/internal/must"
)

const takesAmount = `{"properties":{"amount":{"type":"number"}}}`

func quorumOfTwo(schema string) *Gate {
	g := &Gate{Request: approvalOf("1")}
	if g.Request.Policy.Required = 2; schema != "" {
		g.Request.ResumeSchema = []byte(schema)
	}
	return g
}

func respond(g *Gate, voter, value string) (Verdict, error) {
	return g.Decide(identity.Member{Identity: identity.Identity{ID: voter}}, "", []byte(value), Env{People: nobodyOnRecord{}})
}

func TestAVoteOfFormat1CountsOnlyWhereItCouldHaveHadNoAnswer(t *testing.T) {
	for schema, counts := range map[string]bool{
		"": true, `{"required":["action"],"properties":{"action":{},"feedback":{"maxLength":9}},"additionalProperties":false}`: true,
		takesAmount: false, `{"allOf":[` + takesAmount + `]}`: false, `{"additionalProperties":true}`: false,
	} {
		g := quorumOfTwo(schema)
		g.Votes = []Vote{{Voter: identity.Identity{ID: "ana"}, Action: ActionAccept}}
		verdict := must.Get(respond(g, "bo", `{"action":"accept"}`))
		if granted := verdict.Resolution != nil; granted != counts || len(verdict.Gate.Votes)+len(verdict.Gate.Superseded) != 2 {
			t.Errorf("under %s it came to %+v", schema, verdict.Gate.Ballot)
		}
		if counts {
			continue
		}
		// Whether she is asked again or votes again first, it then counts.
		for voter, after := range map[string]*Gate{"ana": verdict.Gate, "bo": must.Get(respond(g, "ana", `{"action":"accept"}`)).Gate} {
			if must.Get(respond(after, voter, `{"action":"accept"}`)).Resolution == nil {
				t.Errorf("under %s the vote of %s did not decide", schema, voter)
			}
		}
	}
}

func TestAStandingAnswerIsNotSetAsideUnawares(t *testing.T) {
	g := must.Get(respond(quorumOfTwo(takesAmount), "ana", `{"action":"accept","amount":200}`)).Gate
	knowing := `,"replacesAnswer":"` + g.AnswerID() + `"}`
	for value, refused := range map[string]bool{
		`{"action":"accept"}`: true, `{"action":"edit-accept","editedArtifactData":2}`: true,
		`{"action":"accept","amount":900,"replacesAnswer":""}`: true, `{"action":"accept","replacesAnswer":"an earlier one"}`: true,
		`{"action":"accept"` + knowing: false, `{"action":"accept","amount":900` + knowing: false, `{"action":"accept","amount":900}`: false,
		`{"action":"accept","amount":200,"replacesAnswer":""}`: false, `{"action":"reject"}`: false,
	} {
		verdict, err := respond(g, "bo", value)
		if IsOtherAnswer(err) != refused || err != nil && !refused {
			t.Errorf("%s: got %v", value, err)
		}
		if _, passedOn := verdict.ResumeValue.At(ReplacesMember); passedOn {
			t.Errorf("%s: the run gets %s", value, verdict.ResumeValue.Real)
		}
	}
}
