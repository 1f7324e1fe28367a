package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wophost/wophost/internal/hosttest"
	"github.com/wophost/wophost/internal/must"
)

func TestMountEndsAPageOfLargeToolsByItsSize(t *testing.T) {
	t.Parallel()
	server := hosttest.Start(t)
	admin := server.Admin("acme")
	const large = 3
	for i := range large {
		id := fmt.Sprint("large", i)
		admin.Do(http.MethodPut, "/admin/workflows/"+id, hosttest.Object{
			"id": id, "version": "1", "description": strings.Repeat("x", 600<<10), "nodes": []hosttest.Object{{"id": "only", "type": "core.noop"}},
		}).Want(http.StatusOK)
	}
	session := mountAgent(t, server.URL, server.Key("acme", "agent"), "2026-07-28", mcp.ClientOptions{})
	var pages []int
	for cursor := ""; len(pages) == 0 || cursor != ""; {
		page, count := must.Get(session.ListTools(t.Context(), &mcp.ListToolsParams{Cursor: cursor})), 0
		for _, tool := range page.Tools {
			if strings.HasPrefix(tool.Name, "large") {
				count++
			}
		}
		pages, cursor = append(pages, count), page.NextCursor
	}
	if fmt.Sprint(pages) != "[2 1]" {
		t.Errorf("the pages hold %v of the large tools", pages)
	}
}

func TestMountListsAHundredToolsInAPage(t *testing.T) {
	t.Parallel()
	server := hosttest.Start(t)
	admin := server.Admin("acme")
	const small = 101
	for i := range small {
		id := fmt.Sprint("small", i)
		admin.Do(http.MethodPut, "/admin/workflows/"+id, hosttest.Object{
			"id": id, "version": "1", "nodes": []hosttest.Object{{"id": "only", "type": "core.noop"}},
		}).Want(http.StatusOK)
	}
	session := mountAgent(t, server.URL, server.Key("acme", "agent"), "2026-07-28", mcp.ClientOptions{})
	first := must.Get(session.ListTools(t.Context(), &mcp.ListToolsParams{}))
	rest := must.Get(session.ListTools(t.Context(), &mcp.ListToolsParams{Cursor: first.NextCursor}))
	listed := 0
	for _, tool := range append(first.Tools, rest.Tools...) {
		if strings.HasPrefix(tool.Name, "small") {
			listed++
		}
	}
	if len(first.Tools) != 100 || listed != small || rest.NextCursor != "" {
		t.Errorf("the first page has %d tools, and two pages list %d of the %d", len(first.Tools), listed, small)
	}
}
