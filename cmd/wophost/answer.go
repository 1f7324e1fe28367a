package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/rawjson"
)

// answerFlags are what an accept says besides yes, at a gate with a resumeSchema.
type answerFlags struct {
	pairs          []string
	agree, replace string
}

func (a *answerFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&a.pairs, "answer", nil, "a `member` that the gate's resumeSchema asks for, as name=text or name:=JSON; repeatable")
	cmd.Flags().StringVar(&a.agree, "agree", "", "give the standing answer, if it is still the one with this `id`")
	cmd.Flags().StringVar(&a.replace, "replace", "", "set aside the approvals of the standing answer with this `id`, if yours differs")
	cmd.MarkFlagsMutuallyExclusive("agree", "replace")
	cmd.Example += "\n" + `  wophost approvals accept "$RUN" --answer amount:=200`
}

// fill puts the answer in the vote. Agreeing sends the members themselves, so it cannot count for an answer that comes later.
func (a *answerFlags) fill(v *vote, approval interrupt.View) (err error) {
	if v.Answer, err = readPairs("--answer", a.pairs); err != nil {
		return err
	}
	for _, name := range []string{"action", "feedback", "revision", gate.ReplacesMember} {
		if v.Answer[name] != nil {
			return usageErrorf("--answer is for the members of a resumeSchema, and %s is the vote's own", name)
		}
	}
	switch {
	case a.agree != "" && (a.agree != approval.AnswerID || isMasked(approval)):
		return otherAnswer(approval)
	case a.agree != "":
		for name, value := range rawjson.Members(approval.Answer) {
			if v.Answer[name] == nil {
				v.Answer[name] = slices.Clone(value)
			}
		}
	case a.replace == "" && len(v.Answer) == 0 && approval.Answer != nil:
		// The host would refuse it too, but perhaps only for a member that its schema requires.
		return otherAnswer(approval)
	}
	if a.replace != "" || len(v.Answer) > 0 {
		v.ReplacesAnswer = &a.replace
	}
	return nil
}

func isMasked(approval interrupt.View) bool { return approval.Answer.Kind() == '"' }

// otherAnswer shows the standing answer, and says what to type.
func otherAnswer(approval interrupt.View) error {
	const lead = "your vote was not recorded: "
	if approval.AnswerID == "" {
		return fmt.Errorf(lead+"that answer no longer stands; read the request again with: wophost approvals get %s", approval.ID)
	}
	agree := "--agree " + approval.AnswerID
	if isMasked(approval) {
		agree = "the same answer, which is masked, as --answer NAME:=JSON"
	}
	return fmt.Errorf(lead+"the approvals so far are for the answer %s\nTo agree, accept with %s\nTo set them aside, accept with --replace %s and any --answer NAME:=JSON",
		cmp.Or(textOf(approval.Answer), "{}"), agree, approval.AnswerID)
}
