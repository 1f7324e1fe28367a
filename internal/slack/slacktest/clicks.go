package slacktest

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gorilla/websocket"
)

// Click presses a message's button as a user. Like some of Slack's own, the click names no team.
func (w *Workspace) Click(user string, m Message, label string) {
	w.tb.Helper()
	button, exists := m.Buttons[label]
	if !exists {
		w.tb.Fatalf("slack: there is no button %q among %v", label, m.Buttons)
	}
	w.mu.Lock()
	trigger := fmt.Sprint("trigger-", w.next())
	w.triggers[trigger] = time.Now()
	w.mu.Unlock()
	w.interact(object{
		"type": "block_actions", "team": nil, "user": object{"id": user}, "trigger_id": trigger,
		"container": object{"type": "message", "channel_id": m.Channel, "message_ts": m.Timestamp},
		"actions":   []object{{"type": "button", "block_id": "b1", "action_id": button.ActionID, "value": button.Value}},
	})
}

// Submit sends a dialog as a user, and returns the error that it then shows, if any.
func (w *Workspace) Submit(user string, d Dialog, comment string) string {
	w.tb.Helper()
	w.mu.Lock()
	team := w.members[user].Team
	w.mu.Unlock()
	reply := w.interact(object{
		"type": "view_submission", "team": object{"id": Team}, "user": object{"id": user, "team_id": team},
		"view": object{"private_metadata": d.Metadata, "state": object{"values": object{d.BlockID: object{d.ActionID: object{"type": "plain_text_input", "value": comment}}}}},
	})
	var answer struct {
		Action string            `json:"response_action"`
		Errors map[string]string `json:"errors"`
	}
	if len(reply) > 0 && (json.Unmarshal(reply, &answer) != nil || answer.Action != "errors") {
		w.tb.Errorf("slack: a dialog was answered with %s", reply)
	}
	return answer.Errors[d.BlockID]
}

func (w *Workspace) interact(payload object) (reply []byte) {
	w.tb.Helper()
	w.mu.Lock()
	if w.socket == nil {
		w.mu.Unlock()
		encoded, _ := json.Marshal(payload) // it holds only text
		status, reply := w.Post(url.Values{"payload": {string(encoded)}}, SigningSecret, time.Now())
		if status != http.StatusOK {
			w.tb.Fatalf("slack: an interaction was answered %d %s", status, reply)
		}
		return reply
	}
	envelope, acknowledged := fmt.Sprint("envelope-", w.next()), make(chan []byte, 1)
	w.envelopes[envelope] = acknowledged
	err := w.socket.WriteJSON(object{"type": "interactive", "envelope_id": envelope, "payload": payload, "accepts_response_payload": true})
	w.mu.Unlock()
	select {
	case reply = <-acknowledged:
	case <-time.After(patience):
		w.tb.Fatalf("slack: an envelope was not acknowledged (sending it gave %v)", err)
	}
	return reply
}

// Post sends a form to the request URL, signed as Slack signs.
func (w *Workspace) Post(form url.Values, secret string, at time.Time) (status int, reply []byte) {
	w.tb.Helper()
	body, timestamp := form.Encode(), strconv.FormatInt(at.Unix(), 10)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("v0:" + timestamp + ":" + body))
	request, err := http.NewRequestWithContext(w.tb.Context(), http.MethodPost, w.RequestURL, strings.NewReader(body))
	if err != nil {
		w.tb.Fatal(err)
	}
	request.Header = http.Header{
		"Content-Type": {"application/x-www-form-urlencoded"}, "X-Slack-Request-Timestamp": {timestamp}, "X-Slack-Signature": {fmt.Sprintf("v0=%x", mac.Sum(nil))},
	}
	response, err := w.Client().Do(request)
	if err != nil {
		w.tb.Fatal(err)
	}
	defer response.Body.Close()
	if reply, err = io.ReadAll(response.Body); err != nil {
		w.tb.Fatal(err)
	}
	return response.StatusCode, reply
}

func (w *Workspace) serveSocket(out http.ResponseWriter, r *http.Request) {
	conn, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(out, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	w.mu.Lock()
	w.socket, err = conn, conn.WriteJSON(object{"type": "hello"})
	w.mu.Unlock()
	for err == nil {
		var ack struct {
			Envelope string         `json:"envelope_id"`
			Payload  jsontext.Value `json:"payload"`
		}
		var frame []byte
		_, frame, err = conn.ReadMessage()
		w.mu.Lock()
		if err != nil && w.socket == conn {
			w.socket = nil
		} else if json.Unmarshal(frame, &ack) == nil && w.envelopes[ack.Envelope] != nil {
			w.envelopes[ack.Envelope] <- ack.Payload
			delete(w.envelopes, ack.Envelope)
		}
		w.mu.Unlock()
	}
}

// AwaitSocket waits until the app has a socket open, or has none.
func (w *Workspace) AwaitSocket(open bool) {
	w.tb.Helper()
	w.await(fmt.Sprint("the socket being open to be ", open), func() bool { return (w.socket != nil) == open })
}

// RecycleSocket asks the app for a new connection, as Slack does every few hours, and waits for it.
func (w *Workspace) RecycleSocket() {
	w.tb.Helper()
	w.mu.Lock()
	old := w.socket
	err := old.WriteJSON(object{"type": "disconnect", "reason": "refresh_requested"})
	w.mu.Unlock()
	if err != nil {
		w.tb.Fatal(err)
	}
	w.await("a new socket", func() bool { return w.socket != nil && w.socket != old })
}
