package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/fault"
	"github.com/wophost/wophost/internal/host"
)

func urlFlag(cmd *cobra.Command) {
	cmd.Flags().String("url", "http://"+host.Defaults().Listen, "the host's `URL`")
}

// connect takes the key from the environment only: others can read a command line.
func connect(cmd *cobra.Command) (*client.Client, error) {
	key := strings.TrimSpace(os.Getenv("WOPHOST_KEY"))
	if key == "" {
		return nil, usageErrorf("set WOPHOST_KEY to an API key; on the host's machine, `wophost keys create` makes one")
	}
	base, _ := cmd.Flags().GetString("url")
	c, err := client.New(base, key)
	if err != nil {
		return nil, usageErrorf("--url or WOPHOST_URL: %v", err)
	}
	return c, nil
}

// remote makes cmd call a host.
func remote(cmd *cobra.Command, run func(cmd *cobra.Command, args []string, c *client.Client) error) *cobra.Command {
	urlFlag(cmd)
	jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := connect(cmd)
		if err != nil {
			return err
		}
		return run(cmd, args, c)
	}
	return cmd
}

func define(use, short string, examples ...string) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Example: "  " + strings.Join(examples, "\n  "), Args: namedArgs}
	if !strings.Contains(use, "PATH") {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	return cmd
}

// namedArgs admits as many arguments as the command's Use names.
func namedArgs(cmd *cobra.Command, args []string) error {
	wanted := strings.Fields(cmd.Use)[1:]
	repeats := strings.HasSuffix(cmd.Use, "...")
	switch {
	case len(args) < len(wanted):
		return fmt.Errorf("%s needs %s", cmd.CommandPath(), strings.Join(wanted[len(args):], " "))
	case slices.Contains(args, ""):
		return errors.New("an argument is empty; is a shell variable unset?")
	case len(args) > len(wanted) && !repeats:
		return fmt.Errorf("%s takes %s, not %d", cmd.CommandPath(), plural(len(wanted), "argument"), len(args))
	}
	return nil
}

// refuseEmpty is for flags whose absence changes what a command does.
func refuseEmpty(cmd *cobra.Command, flags ...string) error {
	for _, name := range flags {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return usageErrorf("--%s is empty; is a shell variable unset?", name)
		}
	}
	return nil
}

// calling makes cmd send one request and show the answer's fields.
func calling(cmd *cobra.Command, fields []column, request func(args []string) (client.Request, error)) *cobra.Command {
	return remote(cmd, func(cmd *cobra.Command, args []string, c *client.Client) error {
		r, err := request(args)
		if err != nil {
			return err
		}
		return callAndShow(cmd, c, r, fields)
	})
}

func callAndShow(cmd *cobra.Command, c *client.Client, r client.Request, fields []column) error {
	var answer jsontext.Value
	if err := c.Call(cmd.Context(), r, &answer); err != nil {
		return err
	}
	if answer == nil {
		cmd.PrintErrln("Done.")
		return nil
	}
	return showOne(cmd, answer, fields)
}

// to is a request without a body; a %s in the path stands for the first argument.
func to(method, path string) func(args []string) (client.Request, error) {
	return func(args []string) (client.Request, error) {
		r := client.Request{Method: method, Path: path}
		if len(args) > 0 {
			r.Path = strings.Replace(path, "/%s", client.Path(args[0]), 1)
		}
		return r, nil
	}
}

// listing describes a command that prints a paged list.
type listing struct {
	path, member, whenEmpty string
	columns                 []column
	filters                 []filter
	// footnotes gives what to say of an item beneath the table.
	footnotes func(jsontext.Value) []string
}

// filter is a flag that becomes a query parameter.
type filter struct {
	flag, parameter, usage string
	choices                []string
}

func (l listing) command(short string, examples ...string) *cobra.Command {
	cmd := define("list", short, examples...)
	limit := cmd.Flags().Uint16("limit", 50, "most rows to print; 0 is all")
	for _, f := range l.filters {
		cmd.Flags().String(f.flag, "", f.usage)
		complete(cmd, f.flag, f.choices...)
	}
	return remote(cmd, func(cmd *cobra.Command, _ []string, c *client.Client) error {
		query := url.Values{}
		for _, f := range l.filters {
			query.Set(f.parameter, cmd.Flag(f.flag).Value.String())
		}
		whenEmpty := l.whenEmpty
		if query.Get("q")+query.Get("from")+query.Get("to")+query.Get("state") != "" {
			whenEmpty = "Nothing matches."
		}
		items, more, err := c.List(cmd.Context(), l.path, query, l.member, int(*limit))
		if err != nil {
			return err
		}
		if err := showList(cmd, items, whenEmpty, l.columns); err != nil {
			return err
		}
		for _, item := range items {
			if l.footnotes != nil && !wantsJSON(cmd) {
				for _, line := range l.footnotes(item) {
					fmt.Fprintln(cmd.OutOrStdout(), line)
				}
			}
		}
		if more {
			cmd.PrintErrln("There may be more: raise --limit, or pass --limit 0 for all.")
		}
		return nil
	})
}

// explain adds what to try, and picks the exit code.
func explain(err error) exitError {
	if away, is := errors.AsType[*client.Unreachable](err); is {
		if away.Answered() {
			return exitError{exitUnreachable, err.Error()}
		}
		return exitError{exitUnreachable, err.Error() + "\nIs the host running, and is WOPHOST_URL right?"}
	}
	refusal, refused := errors.AsType[*fault.Error](err)
	if !refused {
		return exitError{exitFailure, err.Error()}
	}
	hint := ""
	switch {
	case refusal.Code.Status() == http.StatusUnauthorized:
		hint = "\nCheck WOPHOST_KEY; on the host's machine, `wophost keys create` makes a new key."
	case len(refusal.Details.RequiredScopes) > 0:
		hint = "\nUse a key made with: wophost keys create --scopes " + strings.Join(refusal.Details.RequiredScopes, ",")
	case strings.HasPrefix(refusal.Details.Field, "inputs."):
		hint = "\nGive text as -i name=text, and a number or any other JSON as -i name:=720."
	case refusal.Code == fault.WebhookURLRejected, refusal.Details.Field == "callbackUrl":
		hint = "\n`wophost egress check URL` gives the rule; the host's --egress-allow admits a private receiver."
	}
	return exitError{exitFailure, err.Error() + hint}
}
