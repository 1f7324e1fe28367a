package slack

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
	slackapi "github.com/slack-go/slack"
	"github.com/slack-go/slack/slackutilsx"

	"github.com/wophost/wophost/internal/gate"
	"github.com/wophost/wophost/internal/interrupt"
)

// Slack's limits on text, in characters, and this package's own on what it lists.
const (
	sectionLimit = 3000
	fieldLimit   = 2000
	summaryLimit = 300
	listedVotes  = 10
)

// The ids of the buttons. Those that vote have the revision that they were drawn for as their value.
const (
	buttonApprove = "approve"
	buttonComment = "approve-with-comment"
	buttonReject  = "reject"
	buttonOpen    = "open"
)

// escape makes users' text safe to send, within a limit, and reports whether all of it fitted.
// What could hide or reorder text is shown as a mark.
func escape(text string, limit int) (escaped string, whole bool) {
	var out strings.Builder
	for _, r := range text {
		if r == '\r' {
			continue
		}
		if unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r) {
			r = unicode.ReplacementChar
		}
		piece := slackutilsx.EscapeMessage(string(r))
		if limit -= max(utf16.RuneLen(r), len([]rune(piece))); limit < 1 {
			return out.String() + "…", false
		}
		out.WriteString(piece)
	}
	return out.String(), true
}

// plain is text in which Slack finds no markup, mention, link or emoji.
func plain(text string, limit int) *slackapi.TextBlockObject {
	escaped, _ := escape(text, limit)
	return &slackapi.TextBlockObject{Type: slackapi.PlainTextType, Text: escaped, Emoji: new(false)}
}

// oneLine keeps a value from passing for the next line.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("\r\n\u2028\u2029", r) }), " ↵ ")
}

// message is a card being drawn. The host's own words are bold or small, which users' text never is.
type message struct {
	blocks []slackapi.Block
	// whole is set while nothing that a vote rests on has been left out.
	whole bool
}

func (m *message) caption(markup string) {
	m.blocks = append(m.blocks, slackapi.NewContextBlock("", &slackapi.TextBlockObject{Type: slackapi.MarkdownType, Text: markup, Verbatim: true}))
}

// quote adds users' text under the host's caption, if there is any, and reports whether it all fitted.
func (m *message) quote(caption, text string) bool {
	if strings.TrimSpace(text) == "" {
		return true
	}
	if caption != "" {
		m.caption("*" + caption + "*")
	}
	m.blocks = append(m.blocks, slackapi.NewSectionBlock(plain(text, sectionLimit), nil, nil))
	_, whole := escape(text, sectionLimit)
	return whole
}

// draw returns the options that post a card, or replace a copy of it.
func draw(card interrupt.Card, isUpdate bool) []slackapi.MsgOption {
	const headerLimit = 150
	view := card.View
	m := &message{blocks: []slackapi.Block{slackapi.NewHeaderBlock(plain(card.Heading, headerLimit))}}
	m.whole = m.quote("", view.Title)
	if card.IsNote {
		m.quote("Message", view.Description)
	} else if card.Said != nil {
		m.quote("Message", oneLine(card.Said.Author())+": "+card.Said.Comment)
	} else {
		m.whole = m.quote("Description", view.Description) && m.whole
		m.whole = m.quote("Details", details(view.Artifact)) && m.whole
		if hasAnswer(view) {
			m.quote("Answer", details(view.Answer))
		}
	}
	m.facts(card)
	m.quote("Votes", votes(view.Votes))
	if view.Outcome == gate.Pending {
		m.progress(view)
	}
	m.buttons(card)

	// An update notifies nobody, and has no way to refuse the unfurling of a link in its summary.
	summary := card.Heading
	if !isUpdate {
		summary += ": " + oneLine(view.Title)
	}
	summary, _ = escape(summary, summaryLimit)
	return []slackapi.MsgOption{
		slackapi.MsgOptionText(summary, false), slackapi.MsgOptionBlocks(m.blocks...), slackapi.MsgOptionDisableMarkdown(), slackapi.MsgOptionParse(false),
		slackapi.MsgOptionDisableLinkUnfurl(), slackapi.MsgOptionDisableMediaUnfurl(),
	}
}

// hasAnswer reports whether the approvals say more than yes, which a button cannot.
func hasAnswer(view interrupt.View) bool { return view.Kind == gate.Approval && view.Answer != nil }

func (m *message) facts(card interrupt.Card) {
	var fields []*slackapi.TextBlockObject
	for _, fact := range [][2]string{
		{"Requested by", card.View.Requester.String()}, {"Workflow", card.View.WorkflowID}, {"Standing in for", card.StandingInFor.String()},
	} {
		if fact[1] != "" {
			fields = append(fields, plain(fact[0]+": "+oneLine(fact[1]), fieldLimit))
		}
	}
	if fields != nil {
		m.blocks = append(m.blocks, slackapi.NewDividerBlock(), slackapi.NewSectionBlock(nil, fields, nil))
	}
}

func (m *message) progress(view interrupt.View) {
	var notes []string
	if view.Revision > 0 {
		notes = append(notes, "This request has been edited.")
	}
	if view.RequiredApprovals > 1 {
		notes = append(notes, fmt.Sprintf("%d of %d approvals so far.", view.Accepts, view.RequiredApprovals))
	}
	if deadline, err := time.Parse(time.RFC3339, view.Deadline); err == nil {
		notes = append(notes, fmt.Sprintf("Decide by <!date^%d^{date_short_pretty} at {time}|%s>.", deadline.Unix(), deadline.UTC().Format("2 Jan 2006, 15:04 UTC")))
	}
	if !m.whole {
		notes = append(notes, "It is too long to show here in full, so open it to approve it.")
	} else if hasAnswer(view) {
		notes = append(notes, "Open it to agree to that answer, or to give another.")
	}
	if notes != nil {
		m.caption(strings.Join(notes, " "))
	}
}

func (m *message) buttons(card interrupt.Card) {
	const labelLimit = 75
	var buttons []slackapi.BlockElement
	add := func(id, label string) *slackapi.ButtonBlockElement {
		button := slackapi.NewButtonBlockElement(id, strconv.Itoa(card.View.Revision), plain(label, labelLimit))
		buttons = append(buttons, button)
		return button
	}
	offers := func(action string) bool { return card.CanDecide && slices.Contains(card.View.Actions, action) }
	// What is approved must be what was seen.
	if offers(gate.ActionAccept) && m.whole && !hasAnswer(card.View) {
		if slices.Contains(card.View.RequireComment, gate.ActionAccept) {
			add(buttonComment, "Approve").Style = slackapi.StylePrimary
		} else {
			add(buttonApprove, "Approve").Style = slackapi.StylePrimary
			add(buttonComment, "Approve with a comment")
		}
	}
	if offers(gate.ActionReject) {
		add(buttonReject, "Reject").Style = slackapi.StyleDanger
	}
	if card.Link != "" {
		add(buttonOpen, "Open the request").URL = card.Link
	}
	if buttons != nil {
		m.blocks = append(m.blocks, slackapi.NewActionBlock("", buttons...))
	}
}

var verbs = map[string]string{
	gate.ActionAccept: "approved", gate.ActionReject: "rejected", gate.ActionEditAccept: "edited and approved", gate.ActionRefine: "sent it back",
}

// votes lists the latest, a line each.
func votes(all []interrupt.Response) string {
	const lineLimit = sectionLimit / listedVotes / 2
	var lines []string
	for _, vote := range all[max(len(all)-listedVotes, 0):] {
		line := []rune(oneLine(vote.Author() + " " + cmp.Or(verbs[vote.Action], "answered")))
		if vote.Comment != "" {
			line = append(line, []rune(": "+oneLine(vote.Comment))...)
		}
		if len(line) > lineLimit {
			line = append(line[:lineLimit], '…')
		}
		lines = append(lines, string(line))
	}
	return strings.Join(lines, "\n")
}

// details lists an artifact's values, a line each, under their paths. It stops once they are past a section's limit.
func details(artifact jsontext.Value) string {
	var out strings.Builder
	decoder := jsontext.NewDecoder(bytes.NewReader(artifact))
	for opened := false; out.Len() <= 4*sectionLimit; {
		container, read := decoder.StackIndex(decoder.StackDepth())
		token, err := decoder.ReadToken()
		if err != nil {
			break
		}
		kind, wasOpened := token.Kind(), opened
		value := token.String()
		switch opened = kind == '{' || kind == '['; {
		case opened, kind == '"' && container == '{' && read%2 == 0:
			continue
		case kind == '}' || kind == ']':
			if value = "(empty)"; !wasOpened {
				continue
			}
		case kind == 'n':
			value = "(none)"
		}
		if path := slices.Collect(decoder.StackPointer().Tokens()); len(path) > 0 {
			out.WriteString(oneLine(strings.Join(path, " › ")) + ": ")
		}
		out.WriteString(oneLine(value) + "\n")
	}
	return strings.TrimSuffix(out.String(), "\n")
}
