package httpapi

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/runs"
	"github.com/wophost/wophost/internal/store"
)

const (
	prefer = "Prefer"
	// maxWaitSeconds is that of a long poll too.
	maxWaitSeconds = 60
)

// preference returns the value that the Prefer header (RFC 7240) first gives a name.
func (c *call) preference(name string) string {
	for item := range strings.SplitSeq(c.arg(prefer).text, ",") {
		item, _, _ = strings.Cut(item, ";")
		if given, value, _ := strings.Cut(item, "="); strings.EqualFold(strings.TrimSpace(given), name) {
			return strings.Trim(value, " \t\"")
		}
	}
	return ""
}

// rested answers a create or a resolve that waited for its run.
type rested struct {
	RunID     ids.Bound      `json:"runId"`
	NodeID    string         `json:"nodeId,omitempty"`
	Status    runs.Status    `json:"status"`
	EventsURL string         `json:"eventsUrl,omitempty"`
	StatusURL string         `json:"statusUrl,omitempty"`
	Outputs   jsontext.Value `json:"outputs,omitzero"`
	Error     *runs.Failure  `json:"error,omitzero"`
}

func restedCreate(created runs.Created) rested {
	return rested{RunID: created.RunID, Status: created.Status, EventsURL: created.EventsURL, StatusURL: created.StatusURL}
}

func restedResolve(resolved runs.Resolved) rested {
	return rested{RunID: resolved.RunID, NodeID: resolved.NodeID, Status: resolved.Status}
}

// runCommand is a command that moves a run, and honours Prefer: wait. An Idempotency-Key
// records the answer from before the wait, so a repeat may wait again, or not at all.
func runCommand[In, Out any](mutate func(*call, In, store.Ack[Out]) (Out, error), answerOf func(Out) rested) handler {
	return func(c *call) error {
		var in In
		if err := c.decodeBody(&in); err != nil {
			return err
		}
		try := func(ack store.Ack[Out]) (Out, error) { return mutate(c, in, ack) }
		result, recorded, err := once(c, try)
		again, err := c.recheck(err)
		if again {
			result, recorded, err = once(c, try)
		}
		// The RFC has a server ignore a preference that it does not understand.
		seconds, unreadable := strconv.ParseUint(c.preference("wait"), 10, 64)
		switch {
		case err != nil || unreadable != nil || recorded.Status >= http.StatusBadRequest:
			return respondOnce(c, result, recorded, err)
		case recorded.Replayed:
			if err := json.Unmarshal(recorded.Body, &result); err != nil {
				return err
			}
			c.markReplayed()
		}
		return respond(c, c.awaitRest(answerOf(result), min(seconds, maxWaitSeconds), !recorded.Replayed), nil)
	}
}

// awaitRest cannot fail: the change is durable, and an error would say that it was not made.
func (c *call) awaitRest(answer rested, seconds uint64, justChanged bool) rested {
	s := c.server
	standing, err := s.Runs.Standing(c.ctx, answer.RunID, justChanged)
	if err == nil && !standing.AtRest && seconds > 0 {
		c.endTurn()
		ctx, stop := s.whileServing(c)
		defer stop()
		if standing, err = s.Runs.AwaitRest(ctx, answer.RunID, time.Duration(seconds)*time.Second); err != nil {
			standing, err = s.Runs.Standing(c.ctx, answer.RunID, false)
		}
	}
	if err != nil {
		return answer
	}
	c.response.Header()["Preference-Applied"] = []string{"wait=" + strconv.FormatUint(seconds, 10)}
	// A person's token shows its request and nothing else of the run.
	if c.caller.Has(auth.RunsRead) || c.claims != nil && c.claims.Person == "" && standing.CallbackReads {
		answer.Outputs, answer.Error = standing.Outputs, standing.Failure
	}
	answer.Status = standing.Status
	return answer
}
