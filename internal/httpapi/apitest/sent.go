package apitest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/api"
)

// Sent checks a callback or a webhook that a host sent: its body, and that it has
// the required headers. A request with no signature, such as a workflow's own, passes.
func Sent(header http.Header, body []byte) error {
	if header.Get("OpenWOP-Signature") == "" && header.Get("Webhook-Signature") == "" {
		return nil
	}
	declared, err := declarationOf(body)
	if err != nil {
		return err
	}
	for _, parameter := range declared.Parameters {
		if p := parameter.Value; p.Required && header.Get(p.Name) == "" {
			err = errors.Join(err, fmt.Errorf("%s is missing", p.Name))
		}
	}
	media := declared.RequestBody.Value.Content[header.Get("Content-Type")]
	if media == nil {
		return fmt.Errorf("the media type %q is not declared", header.Get("Content-Type"))
	}
	return errors.Join(err, FitsAt(media.Schema.Ref, body))
}

// declarationOf tells the messages apart as a receiver would.
func declarationOf(body []byte) (*openapi3.Operation, error) {
	document, err := api.Load()
	if err != nil {
		return nil, err
	}
	var message struct {
		Type     string    `json:"type"`
		Notice   string    `json:"notice"`
		Approver *struct{} `json:"approver"`
	}
	if err := json.Unmarshal(body, &message); err != nil {
		return nil, err
	}
	names := map[string]string{"": "runEvent", "wophost.ping": "ping", "openwop.webhook.verification": "verification", "note": "note"}
	if name, known := names[cmp.Or(message.Type, message.Notice)]; known {
		return document.Webhooks[name].Post, nil
	}
	if message.Approver != nil {
		return document.Webhooks["notice"].Post, nil
	}
	return document.Paths.Value("/runs").Post.Callbacks["interrupt"].Value.Value("{$request.body#/callbackUrl}").Post, nil
}
