package console

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/console/form"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
	"github.com/wophost/wophost/internal/stamp"
)

const (
	inboxPath = "/console/approvals"
	// maxInboxPages bounds what is read to put an inbox in order.
	maxInboxPages = 50
	// A request that says more is decided on its own page.
	maxInPlaceBytes = 2000
	dueSoon         = 4 * time.Hour
)

func (c *console) inboxRoutes(r *router) {
	r.section("Inbox", inboxPath, c.showInbox, "listApprovals", "resolveInterruptByRun")
	r.route("POST "+inboxPath, c.decideInPlace, "listApprovals", "resolveInterruptByRun")
	r.route("GET "+inboxPath+"/next", c.showNext, "listApprovals", "resolveInterruptByRun")
}

// waiting returns what waits for the viewer: the nearest deadline first, and then the oldest.
func (c *console) waiting(v *visit) (all []interrupt.Summary, more bool, err error) {
	filter := interrupt.Filter{Limit: interrupt.MaxPageSize}
	for range maxInboxPages {
		found, err := c.Interrupts.List(v.Context(), *v.viewer, filter)
		if err != nil {
			return nil, false, err
		}
		if all, filter.Cursor = append(all, found.Approvals...), found.NextCursor; filter.Cursor == "" {
			break
		}
	}
	const never = "9999"
	slices.SortFunc(all, func(a, b interrupt.Summary) int {
		return cmp.Or(cmp.Compare(cmp.Or(a.Deadline, never), cmp.Or(b.Deadline, never)), cmp.Compare(a.ID.Key(), b.ID.Key()))
	})
	return all, filter.Cursor != "", nil
}

// showNext leads to the request that follows the one just seen, or to the most urgent if that is no longer waiting.
func (c *console) showNext(v *visit) error {
	all, _, err := c.waiting(v)
	if err != nil {
		return err
	}
	next := 1 + slices.IndexFunc(all, func(s interrupt.Summary) bool { return s.ID.String() == v.query("after") })
	if next == len(all) {
		return c.redirect(v, inboxPath)
	}
	return c.redirect(v, itemPath("approvals", all[next].ID))
}

type inbox struct {
	// Count ends in a plus if there are more than were read.
	Count          string
	Rows           []inboxRow
	Previous, Next string
	// Comment is that of the form for several at once.
	Comment string
	// Done says what the last form did, and Refused what it could not.
	Done    string
	Refused []refused
	// OnRecord is set for a viewer who can name a stand-in, and Away for one who has.
	OnRecord, Away bool
}

type refused struct {
	ID            ids.Bound
	Title, Reason string
}

// Choosable counts the rows that can be decided in place.
func (in inbox) Choosable() (count int) {
	for _, row := range in.Rows {
		if row.InPlace {
			count++
		}
	}
	return count
}

type inboxRow struct {
	approval
	// InPlace is set when the row shows all that there is to decide on, and nothing more is asked for.
	InPlace, DueSoon, Chosen bool
	Comment                  string
}

// Pick names the request together with the revision that is shown.
func (r inboxRow) Pick() string { return fmt.Sprint(r.ID, " ", r.Revision) }

func (c *console) showInbox(v *visit) error {
	var in inbox
	if done, err := strconv.Atoi(v.query("done")); err == nil {
		in.Done = describeDone(v.query("action"), done)
	}
	return c.drawInbox(v, in, c.draft(v, inboxPath), nil)
}

func describeDone(action string, done int) string {
	if done < 1 {
		return ""
	}
	if action == gate.ActionReject {
		return "You rejected " + count(done, "request") + "."
	}
	return "You approved " + count(done, "request") + "."
}

// drawInbox puts back what was sent, which may be nil.
func (c *console) drawInbox(v *visit, in inbox, sent url.Values, problem error) error {
	all, more, err := c.waiting(v)
	if err != nil {
		return err
	}
	if in.Count = strconv.Itoa(len(all)); more {
		in.Count += "+"
	}
	if own, err := c.readAbsence(v); err == nil {
		in.OnRecord, in.Away = true, !own.Over
	} else if !fault.Is(err, fault.NotFound) && !fault.Is(err, fault.Forbidden) {
		return err
	}
	skip, _ := v.sequence("skip")
	first := min(int(skip), max(len(all)-1, 0)/pageSize*pageSize)
	if first > 0 {
		in.Previous = "?skip=" + strconv.Itoa(max(first-pageSize, 0))
	}
	if first+pageSize < len(all) {
		in.Next = "?skip=" + strconv.Itoa(first+pageSize)
	}
	several := sent.Has("several")
	if several {
		in.Comment = form.Typed(sent, "comment")
	}
	for _, summary := range all[first:min(first+pageSize, len(all))] {
		a, err := c.readApproval(v, summary.ID)
		if err != nil {
			return err
		}
		row := inboxRow{approval: a, DueSoon: a.Deadline != "" && a.Deadline < stamp.Time(c.DB.Now().Add(dueSoon))}
		decide := a.Controls.Decide
		row.InPlace = decide != nil && len(decide.Extra) == 0 && a.Answer == nil && len(a.Artifact)+len(a.OriginalArtifact)+len(a.Description) <= maxInPlaceBytes
		picked := slices.Contains(sent["pick"], row.Pick())
		if row.Chosen = picked && several || v.URL.Query().Has("all"); picked && !several {
			row.Comment = form.Typed(sent, "comment")
		}
		in.Rows = append(in.Rows, row)
	}
	return c.render(v, page{Template: "inbox", Title: "Inbox (" + in.Count + ")", Problem: problem, Data: in})
}

// decideInPlace gives each of the picked requests the same vote, by itself.
func (c *console) decideInPlace(v *visit) error {
	picks, action := v.PostForm["pick"], v.PostForm.Get("action")
	if len(picks) == 0 || len(picks) > pageSize {
		return c.drawInbox(v, inbox{}, v.PostForm, fault.New(fault.Validation, fmt.Sprintf("choose from 1 to %d requests", pageSize)))
	}
	var in inbox
	var failure error
	for _, pick := range picks {
		text, revision, _ := strings.Cut(pick, " ")
		id, err := ids.Parse(text)
		if err != nil {
			return err
		}
		a, err := c.readApproval(v, id)
		if err == nil {
			err = c.resolve(v, a, url.Values{"action": {action}, "revision": {revision}, "comment": v.PostForm["comment"]})
		}
		if err != nil {
			refusal := fault.From(err)
			reason := refusal.Message
			if problems := refusal.Details.Problems; problems != nil {
				reason = problems[0].Message
			} else if gate.IsOtherAnswer(err) {
				reason = "someone has approved it with an answer; open it to agree"
			}
			in.Refused = append(in.Refused, refused{ID: id, Title: cmp.Or(a.Title, text), Reason: reason})
			failure = fault.New(refusal.Code, "your vote was not recorded on "+count(len(in.Refused), "request")).Because(err)
		}
	}
	if failure != nil {
		in.Done = describeDone(action, len(picks)-len(in.Refused))
		return c.drawInbox(v, in, v.PostForm, failure)
	}
	c.dropDraft(v)
	return c.redirect(v, inboxPath+"?"+url.Values{"action": {action}, "done": {strconv.Itoa(len(picks))}}.Encode())
}
