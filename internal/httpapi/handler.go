package httpapi

import (
	"context"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/idempotency"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/store"
)

// handler answers a call, or returns the error to answer with.
type handler func(*call) error

// query declares an operation that changes nothing.
func query[Out any](read func(*call) (Out, error)) handler {
	return func(c *call) error {
		result, err := read(c)
		return respond(c, result, err)
	}
}

// action declares a mutation that has no JSON body. It honours Idempotency-Key.
func action[Out any](mutate func(*call, store.Ack[Out]) (Out, error)) handler {
	return func(c *call) error {
		result, recorded, err := once(c, func(ack store.Ack[Out]) (Out, error) { return mutate(c, ack) })
		return respondOnce(c, result, recorded, err)
	}
}

func respondOnce[Out any](c *call, result Out, recorded idempotency.Answer, err error) error {
	if err != nil || recorded.Status == 0 {
		return respond(c, result, err)
	}
	return c.send(recorded)
}

// once runs a mutation, unless the call's Idempotency-Key has an answer already. Without a key, nothing is recorded.
func once[Out any](c *call, mutate func(store.Ack[Out]) (Out, error)) (result Out, recorded idempotency.Answer, err error) {
	key := c.arg(idempotencyKey).text
	if key == "" {
		result, err = mutate(nil)
		return result, recorded, err
	}
	recorded, err = idempotency.Do(c.ctx, c.server.Idempotency, c.idempotent(key), c.op.status, func(ack store.Ack[Out]) (_ Out, err error) {
		result, err = mutate(ack)
		return result, err
	})
	return result, recorded, err
}

// command declares a mutation with a JSON body. It honours Idempotency-Key.
func command[In, Out any](mutate func(*call, In, store.Ack[Out]) (Out, error)) handler {
	return func(c *call) error {
		var in In
		if err := c.decodeBody(&in); err != nil {
			return err
		}
		return action(func(c *call, ack store.Ack[Out]) (Out, error) { return mutate(c, in, ack) })(c)
	}
}

// The services' mutations come in a few shapes. These declare one in a line:
// on the id in the path, on a name in the path, or by the caller alone.

func actionOn[Out any](mutate func(context.Context, auth.Principal, ids.Bound, store.Ack[Out]) (Out, error)) handler {
	return action(func(c *call, ack store.Ack[Out]) (Out, error) { return mutate(c.ctx, c.caller, c.id, ack) })
}

func commandOn[In, Out any](mutate func(context.Context, auth.Principal, ids.Bound, In, store.Ack[Out]) (Out, error)) handler {
	return command(func(c *call, in In, ack store.Ack[Out]) (Out, error) { return mutate(c.ctx, c.caller, c.id, in, ack) })
}

func actionOnNamed[Out any](name string, mutate func(context.Context, auth.Principal, string, store.Ack[Out]) (Out, error)) handler {
	return action(func(c *call, ack store.Ack[Out]) (Out, error) { return mutate(c.ctx, c.caller, c.arg(name).text, ack) })
}

func commandOnNamed[In, Out any](name string, mutate func(context.Context, auth.Principal, string, In, store.Ack[Out]) (Out, error)) handler {
	return command(func(c *call, in In, ack store.Ack[Out]) (Out, error) {
		return mutate(c.ctx, c.caller, c.arg(name).text, in, ack)
	})
}

func commandBy[In, Out any](mutate func(context.Context, auth.Principal, In, store.Ack[Out]) (Out, error)) handler {
	return command(func(c *call, in In, ack store.Ack[Out]) (Out, error) { return mutate(c.ctx, c.caller, in, ack) })
}

// idempotent describes the call in terms that do not vary with how an id is
// spelled, or with which of an interrupt's tokens a retry happens to hold.
func (c *call) idempotent(key string) idempotency.Request {
	request := idempotency.Request{Tenant: c.tenant, Endpoint: c.op.id, Key: key, Body: c.body, OnlyCommits: movesRun[c.op.id]}
	if c.claims != nil {
		request.Subject = c.claims.Credential()
		request.Target = c.claims.InterruptID.String()
		return request
	}
	request.Subject = c.caller.OwnerName()
	for _, arg := range c.arguments {
		if arg.in != openapi3.ParameterInHeader {
			request.Target += arg.name + "=" + arg.text + "\x00"
		}
	}
	return request
}
