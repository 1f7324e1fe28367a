package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/agents"
	"github.com/wophost/wophost/internal/mcpwrap"
)

// hostPatience lets a call outlast a restart of the host, and still be refused before a client's minute is up.
const hostPatience = 10 * time.Second

func mcpCommand() *cobra.Command {
	var (
		options     = mcpwrap.Options{Wait: agents.DefaultWait}
		allow, deny []string
		serverURL   string
		headers     []string
	)
	wrap := &cobra.Command{
		Use:   "wrap [flags] -- COMMAND",
		Short: "Stand in for an MCP server, and hold its tool calls for approval",
		Long: "Stand in for an MCP server, and hold each tool call until a person approves it.\n" +
			"Put this command in your MCP client's settings in place of the server's own.",
		Example: "  wophost mcp wrap --allow 'read_*' --deny 'drop_*' -- ./database-server --stdio\n" +
			"  wophost mcp wrap --server https://mcp.example.com/mcp --header 'Authorization: Bearer $EXAMPLE_TOKEN'",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if (serverURL == "") == (len(args) == 0) || len(args) > 0 && (cmd.ArgsLenAtDash() != 0 || len(headers) > 0) {
				return usageErrorf("give either the server's command after --, or --server URL with any --header")
			}
			if options.Policy, err = mcpwrap.NewPolicy(allow, deny); err != nil {
				return usageErrorf("%v", err)
			}
			if options.Wait < time.Second {
				return usageErrorf("--wait must be 1s or more")
			}
			if options.Host, err = connect(cmd); err != nil {
				return err
			}
			server, name, err := wrappedServer(cmd, args, serverURL, headers)
			if err != nil {
				return usageErrorf("%v", err)
			}
			options.Host.Patience, options.Name = min(hostPatience, options.Wait), cmp.Or(options.Name, name)
			// The same command in another project's folder is another server.
			var folder string
			if len(args) > 0 {
				if folder, err = os.Getwd(); err != nil {
					return err
				}
			}
			// A command line may hold a password, so the host gets only its hash.
			options.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", args, folder, serverURL, headers)))
			options.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			return mcpwrap.Run(cmd.Context(), &mcp.StdioTransport{}, server, options)
		},
	}
	urlFlag(wrap)
	f := wrap.Flags()
	f.StringSliceVar(&allow, "allow", nil, "run the tools that match this `pattern` without asking; * is any text")
	f.StringSliceVar(&deny, "deny", nil, "hide and refuse the tools that match this `pattern`; wins over --allow")
	f.StringVar(&serverURL, "server", "", "wrap the Streamable HTTP server at this `URL`, in place of a command")
	f.StringArrayVar(&headers, "header", nil, "send the server this `header`; $NAME is taken from the environment")
	f.StringVar(&options.Name, "name", "", "what approvers call the server (default: from its command or URL)")
	f.StringVar(&options.WorkflowID, "workflow", "approval", "the `workflow` that asks")
	f.StringVar(&options.Timeout, "timeout", "", "how long approvers have, such as 2h or 3d (default: the workflow's)")
	durationFlag(f, &options.Wait, "wait", "how long a call is held before the model is told to call again")
	// A variable left over in the environment must not excuse a tool or swap the server.
	for _, flag := range []string{"allow", "server", "header", "name", "workflow", "timeout", "wait"} {
		ignoreEnvironment(wrap, flag)
	}
	return group("mcp", "Put an agent's tools behind a person", wrap)
}

// wrappedServer also gives a name for the server that holds none of its secrets.
func wrappedServer(cmd *cobra.Command, line []string, serverURL string, headers []string) (mcp.Transport, string, error) {
	if len(line) > 0 {
		// The server has no business with the host's key.
		env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "WOPHOST_") })
		return mcpwrap.Command{Line: line, Env: env, Stderr: cmd.ErrOrStderr()}, commandName(line), nil
	}
	address, err := url.Parse(serverURL)
	if err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
		return nil, "", errors.New("--server must be a URL such as https://mcp.example.com/mcp")
	}
	remote := mcpwrap.Remote{URL: serverURL, Header: http.Header{}}
	for _, header := range headers {
		name, value, found := strings.Cut(header, ":")
		if !found {
			return nil, "", errors.New("--header must look like 'Authorization: Bearer $TOKEN'")
		}
		remote.Header.Add(strings.TrimSpace(name), os.Expand(strings.TrimSpace(value), func(variable string) string {
			if os.Getenv(variable) == "" {
				err = fmt.Errorf("--header %s uses a variable that is not set", name)
			}
			return os.Getenv(variable)
		}))
	}
	return remote, address.Host, err
}

// commandName looks past a launcher to the package or script that it starts.
func commandName(line []string) string {
	name := filepath.Base(line[0])
	rest := slices.DeleteFunc(slices.Clone(line[1:]), func(word string) bool { return word == "-y" || word == "--yes" || word == "-m" })
	if slices.Contains([]string{"npx", "bunx", "uvx", "node", "python", "python3"}, name) && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
		return filepath.Base(rest[0])
	}
	return name
}
