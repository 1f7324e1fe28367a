package slacktest

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
)

// Message is what people see of one.
type Message struct {
	Channel, Timestamp string
	// OnlyFor is set for an ephemeral message.
	OnlyFor string
	// Text is all of its text, as it reads.
	Text    string
	Buttons map[string]Button
}

// Button is found in a Message by its label.
type Button struct{ ActionID, Value, URL string }

// Dialog is a modal with one text box.
type Dialog struct {
	Text, Metadata, BlockID, ActionID string
	Optional                          bool
}

// DirectTo is the channel of the app's direct messages to a user.
func DirectTo(user string) string { return "D" + user[1:] }

type text struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Verbatim bool   `json:"verbatim"`
}

type block struct {
	Type     string `json:"type"`
	BlockID  string `json:"block_id"`
	Text     *text  `json:"text"`
	Label    *text  `json:"label"`
	Fields   []text `json:"fields"`
	Optional bool   `json:"optional"`
	Element  struct {
		ActionID string `json:"action_id"`
	} `json:"element"`
	// A context's elements are texts, and those of an actions block are buttons.
	Elements []object `json:"elements"`
}

var (
	// The one control sequence that the app has any use for is a date.
	date     = regexp.MustCompile(`<!date\^\d+\^[^<>|]+\|([^<>]+)>`)
	entity   = regexp.MustCompile(`&(amp|lt|gt);`)
	unescape = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">")
)

// read checks a text against its limit and for what Slack would take as a link or a mention.
func (w *Workspace) read(t text, limit int) string {
	if length := len(utf16.Encode([]rune(t.Text))); length == 0 || length > limit {
		w.tb.Errorf("slack: a text of %d characters where 1 to %d are allowed: %.60q", length, limit, t.Text)
	}
	if t.Type == "mrkdwn" {
		if t.Text = date.ReplaceAllString(t.Text, "$1"); !t.Verbatim {
			w.tb.Errorf("slack: links and mentions would be found in %q", t.Text)
		}
	}
	if strings.ContainsAny(entity.ReplaceAllString(t.Text, ""), "&<>") {
		w.tb.Errorf("slack: a control character is not escaped in %q", t.Text)
	}
	return unescape.Replace(t.Text) + "\n"
}

func (w *Workspace) render(blocks []block, most int) (m Message) {
	m.Buttons = map[string]Button{}
	if len(blocks) > most {
		w.tb.Errorf("slack: %d blocks where %d are allowed", len(blocks), most)
	}
	for _, b := range blocks {
		if len(b.BlockID) > 255 || len(b.Fields) > 10 {
			w.tb.Errorf("slack: the block %+v is over a limit", b)
		}
		if b.Text != nil {
			m.Text += w.read(*b.Text, map[string]int{"header": 150, "section": 3000}[b.Type])
		}
		for _, field := range b.Fields {
			m.Text += w.read(field, 2000)
		}
		for _, element := range b.Elements {
			if b.Type == "context" {
				m.Text += w.read(recode[text](element), 3000)
				continue
			}
			button := recode[struct {
				Text     text   `json:"text"`
				ActionID string `json:"action_id"`
				Value    string `json:"value"`
				URL      string `json:"url"`
			}](element)
			for _, other := range m.Buttons {
				if other.ActionID == button.ActionID {
					w.tb.Errorf("slack: two buttons have the id %s", button.ActionID)
				}
			}
			if len(button.Value) > 2000 || len(button.URL) > 3000 {
				w.tb.Errorf("slack: the button %+v is over a limit", button)
			}
			m.Buttons[strings.TrimSpace(w.read(button.Text, 75))] = Button{button.ActionID, button.Value, button.URL}
		}
	}
	return m
}

func recode[T any](from object) (to T) {
	encoded, _ := json.Marshal(from) // it was just decoded
	_ = json.Unmarshal(encoded, &to) // what does not fit is empty, and fails a check
	return to
}

func (w *Workspace) content(r *http.Request) (Message, bool) {
	var blocks []block
	if raw := r.FormValue("blocks"); raw != "" && json.Unmarshal([]byte(raw), &blocks) != nil {
		return Message{}, false
	}
	m, summary := w.render(blocks, 50), w.read(text{Text: r.FormValue("text")}, 4000)
	if r.FormValue("mrkdwn") != "false" || r.FormValue("parse") != "none" {
		w.tb.Errorf("slack: markup would be found in %q", summary)
	}
	// Text without blocks removes them.
	if len(blocks) == 0 {
		m.Text = summary
	}
	return m, true
}

func (w *Workspace) post(method string, r *http.Request, answer object) (code string) {
	m, valid := w.content(r)
	to := r.FormValue("channel")
	switch _, isUser := w.members[to]; {
	case !valid:
		return "invalid_blocks"
	case isUser:
		m.Channel = DirectTo(to)
	case to == Channel || to == "#approvals":
		m.Channel = Channel
	case strings.HasPrefix(to, "D"):
		m.Channel = to
	default:
		return "channel_not_found"
	}
	if method == "chat.postEphemeral" {
		m.OnlyFor = r.FormValue("user")
	} else {
		// Slack allows a short burst over its one a second, which also covers a busy test machine.
		w.count("chat.postMessage to "+m.Channel, 2, time.Second)
		if r.FormValue("unfurl_links") != "false" || r.FormValue("unfurl_media") != "false" {
			w.tb.Errorf("slack: links would be unfurled in %q", m.Text)
		}
	}
	m.Timestamp = fmt.Sprintf("1798761600.%06d", w.next())
	w.messages = append(w.messages, &m)
	answer["channel"], answer["ts"], answer["message_ts"] = m.Channel, m.Timestamp, m.Timestamp
	return ""
}

func (w *Workspace) update(r *http.Request, answer object) (code string) {
	changed, valid := w.content(r)
	if !valid {
		return "invalid_blocks"
	}
	if strings.Contains(r.FormValue("text"), "://") {
		w.tb.Errorf("slack: an update cannot refuse to unfurl %q", r.FormValue("text"))
	}
	for _, m := range w.messages {
		if m.Channel == r.FormValue("channel") && m.Timestamp == r.FormValue("ts") && m.OnlyFor == "" {
			m.Text, m.Buttons = changed.Text, changed.Buttons
			answer["channel"], answer["ts"] = m.Channel, m.Timestamp
			return ""
		}
	}
	return "message_not_found"
}

func (w *Workspace) openDialog(r *http.Request) (code string) {
	var request struct {
		Trigger string `json:"trigger_id"`
		View    struct {
			Title    text    `json:"title"`
			Submit   text    `json:"submit"`
			Blocks   []block `json:"blocks"`
			Metadata string  `json:"private_metadata"`
		} `json:"view"`
	}
	if json.UnmarshalRead(r.Body, &request) != nil || len(request.View.Metadata) > 3000 {
		return "invalid_arguments"
	}
	clicked, unused := w.triggers[request.Trigger]
	if delete(w.triggers, request.Trigger); !unused || time.Since(clicked) > 3*time.Second {
		return "expired_trigger_id"
	}
	view := request.View
	input := view.Blocks[slices.IndexFunc(view.Blocks, func(b block) bool { return b.Type == "input" })]
	w.dialogs = append(w.dialogs, Dialog{
		Text:     w.read(view.Title, 24) + w.render(view.Blocks, 100).Text + w.read(*input.Label, 2000) + w.read(view.Submit, 24),
		Metadata: view.Metadata, BlockID: input.BlockID, ActionID: input.Element.ActionID, Optional: input.Optional,
	})
	return ""
}

// See waits for a message in a channel that holds each of the texts, and returns the latest such.
func (w *Workspace) See(channel string, texts ...string) Message {
	w.tb.Helper()
	return w.see(func(m *Message) bool { return m.Channel == channel && m.OnlyFor == "" }, texts)
}

// SeeTold is See for a message that only the user sees.
func (w *Workspace) SeeTold(user string, texts ...string) Message {
	w.tb.Helper()
	return w.see(func(m *Message) bool { return m.OnlyFor == user }, texts)
}

func (w *Workspace) see(where func(*Message) bool, texts []string) (found Message) {
	w.tb.Helper()
	w.await(fmt.Sprintf("a message with %q", texts), func() bool {
		for _, m := range slices.Backward(w.messages) {
			if where(m) && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(m.Text, text) }) {
				found = *m
				return true
			}
		}
		return false
	})
	return found
}

// Count is how many messages a channel has, ephemeral ones included.
func (w *Workspace) Count(channel string) (count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, m := range w.messages {
		if m.Channel == channel {
			count++
		}
	}
	return count
}

// NextDialog waits for a dialog to be opened.
func (w *Workspace) NextDialog() (next Dialog) {
	w.tb.Helper()
	w.await("a dialog", func() bool {
		if len(w.dialogs) == 0 {
			return false
		}
		next, w.dialogs = w.dialogs[0], w.dialogs[1:]
		return true
	})
	return next
}
