package console

import (
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/idempotency"
	"github.com/wophost/wophost/internal/store"
)

// onceField holds the idempotency key that a form is given when it is drawn.
const onceField = "once"

// once makes a form that is sent twice act once: the repeat gets the first
// result. Whatever could refuse the repeat belongs inside act.
func once[T any](c *console, v *visit, act func(store.Ack[T]) (T, error)) (T, error) {
	return onceAs(c, v, idempotency.Request{Tenant: v.viewer.Tenant, Subject: v.viewer.Name(), Endpoint: v.URL.Path}, act)
}

// onceAs is once for a request whose tenant, subject and endpoint are filled in.
func onceAs[T any](c *console, v *visit, request idempotency.Request, act func(store.Ack[T]) (T, error)) (result T, err error) {
	if request.Key = v.PostForm.Get(onceField); request.Key == "" {
		return act(nil)
	}
	request.Body = []byte(v.PostForm.Encode())
	answer, err := idempotency.Do(v.Context(), c.Idempotency, request, http.StatusOK, act)
	switch {
	case fault.Is(err, fault.IdempotencyKeyMismatch):
		return result, fault.New(fault.IdempotencyKeyMismatch, "this form was already sent once, with other content, so nothing more was done")
	case err != nil:
		return result, err
	case answer.Status != http.StatusOK:
		refusal := new(fault.Error)
		if err := json.Unmarshal(answer.Body, refusal); err != nil {
			return result, err
		}
		return result, refusal
	}
	err = json.Unmarshal(answer.Body, &result)
	return result, err
}
