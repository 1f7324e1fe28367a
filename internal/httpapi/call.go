package httpapi

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/wophost/wophost/internal/auth"
	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/idempotency"
	"github.com/wophost/wophost/internal/ids"
	"github.com/wophost/wophost/internal/interrupt"
)

// call is one request to one operation. By the time a handler gets it, the
// caller is authorised and every id in the URL is of the caller's tenant.
type call struct {
	server   *Server
	op       *operation
	ctx      context.Context
	echo     echo.Context
	request  *http.Request
	response *echo.Response

	// seat is the place among open requests of a call that came without a tenant, and hookOf the tenant that its path names.
	seat   *fair.Seat
	hookOf string

	tenant string
	caller auth.Principal    // zero without a bearer credential
	claims *interrupt.Claims // of the resolve token in the path

	// isRechecked says that the call may presume no more that its caches are fresh.
	isRechecked bool

	id        ids.Bound // the tenant-bound id in the path
	arguments []argument
	body      []byte
	// account is the tenant, or operation, whose share of the host this call holds.
	account string
	// share is the account under which a tenant's call counts as an open request.
	share string
	// bodyAccount is the one under which its body counts. For a page, that is the visitor's tenant.
	bodyAccount string
	// pageBytes is the size of the events that stay in memory while it writes.
	pageBytes int
	// endTurn lets the tenant's next call begin, for one that goes on to wait. It is nil if the call took no turn.
	endTurn func()
	// isCutOff is set from another goroutine, on a slow reader that there is no room for.
	isCutOff atomic.Bool
	// reserved is this call's share of the memory for large bodies.
	reserved int64
}

// arg returns a parameter's value, which is zero if it was left out and has no default.
func (c *call) arg(name string) argument {
	for _, arg := range c.arguments {
		if arg.name == name {
			return arg
		}
	}
	return argument{}
}

// numberOr returns an integer parameter for which zero and absent differ.
func (c *call) numberOr(name string, absent int64) int64 {
	if arg := c.arg(name); arg.text != "" {
		return arg.number
	}
	return absent
}

func (c *call) cursor() string { return c.arg("cursor").text }

// limit is 0 if the client left the size of the page to the service.
func (c *call) limit() int { return int(min(c.arg("limit").number, math.MaxInt32)) }

func respond[Out any](c *call, result Out, err error) error {
	if err != nil {
		return err
	}
	answer, err := idempotency.Encode(c.op.status, result)
	if err != nil {
		return err
	}
	return c.send(answer)
}

func (c *call) send(answer idempotency.Answer) error {
	if answer.Replayed {
		c.markReplayed()
	}
	return c.sendJSON(answer.Status, answer.Body)
}

func (c *call) markReplayed() { c.response.Header()["OpenWOP-Idempotent-Replay"] = []string{"true"} }

// Header values that every response shares, to spare their allocation.
var (
	jsonHeader = []string{jsonType}
	noSniff    = []string{"nosniff"}
	noStore    = []string{"no-store"}
	revalidate = []string{"no-cache"}
)

// sendJSON writes text that is JSON already.
func (c *call) sendJSON(status int, text []byte) error {
	if len(text) > 0 {
		header := c.response.Header()
		if header["Content-Type"] == nil {
			header["Content-Type"] = jsonHeader
		}
		header["Content-Length"] = []string{strconv.Itoa(len(text))}
	}
	c.response.WriteHeader(status)
	return c.write(text)
}

const partBytes = 64 << 10

// write gives the client a bounded time to take each part of a response.
func (c *call) write(text []byte) error {
	if c.endTurn != nil {
		c.endTurn()
	}
	if held := len(text) + c.pageBytes; held >= partBytes {
		defer c.server.capacity.watchReader(c, int64(held))()
	}
	for len(text) > 0 {
		part := text[:min(len(text), partBytes)]
		c.setWriteDeadline(time.Now().Add(c.server.ClientTimeout))
		// Asked second, because that deadline may have replaced the one that cut it off.
		if c.isCutOff.Load() {
			return errClientGone
		}
		if _, err := c.response.Write(part); err != nil {
			return errClientGone
		}
		text = text[len(part):]
	}
	return nil
}

func (c *call) setWriteDeadline(deadline time.Time) {
	// It fails only on a closed connection, which the next write reports.
	_ = http.NewResponseController(c.response.Writer).SetWriteDeadline(deadline)
}

// unchanged tags the response and, if the client holds that version already,
// answers 304 and returns true.
func (c *call) unchanged(version string) bool {
	tag := `"` + version + `"`
	header := c.response.Header()
	header["Etag"] = []string{tag}
	header["Cache-Control"] = revalidate
	for held := range strings.SplitSeq(c.arg(ifNoneMatch).text, ",") {
		if held = strings.TrimSpace(held); held == "*" || strings.TrimPrefix(held, "W/") == tag {
			c.response.WriteHeader(http.StatusNotModified)
			return true
		}
	}
	return false
}
