package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/wophost/wophost/internal/client"
	"github.com/wophost/wophost/internal/nodes"
	"github.com/wophost/wophost/internal/nodes/fetch"
	"github.com/wophost/wophost/internal/workflow"
)

var workflowColumns = []column{{"ID", "id"}, {"VERSION", "version"}, {"REVISION", "revision"}, {"SOURCE", "source"}, {"UPDATED", "updatedAt"}, {"NAME", "name"}}

func workflowsCommand() *cobra.Command {
	validate := define("validate PATH...", "Check files or folders of definitions; needs no host", "wophost workflows validate refund.yaml ./workflows")
	validate.RunE = func(cmd *cobra.Command, paths []string) error {
		workflows, err := loadWorkflows(cmd, paths)
		if err != nil {
			return err
		}
		for _, wf := range workflows {
			fmt.Fprintf(cmd.OutOrStdout(), "ok  %s (%s)\n", wf.ID, plural(len(wf.Nodes), "node"))
		}
		return nil
	}
	push := remote(define("push PATH...", "Check definitions, then store each as the tenant's newest revision", "wophost workflows push refund.yaml"), pushWorkflows)
	list := listing{path: "/admin/workflows", member: "workflows", whenEmpty: "No workflows.", columns: workflowColumns, footnotes: workflowFindings}.
		command("List the workflows that the tenant may run", "wophost workflows list")
	get := remote(define("get WORKFLOW", "Print a definition as the protocol's JSON", "wophost workflows get refund"),
		func(cmd *cobra.Command, args []string, c *client.Client) error {
			var definition jsontext.Value
			if err := c.Get(cmd.Context(), client.Path("workflows", args[0]), &definition); err != nil {
				return err
			}
			return showJSON(cmd.OutOrStdout(), definition)
		})
	remove := calling(define("delete WORKFLOW", "Remove a tenant's workflow; runs under way keep their definition", "wophost workflows delete refund"),
		nil, to(http.MethodDelete, "/admin/workflows/%s"))
	return group("workflows", "Check and manage workflow definitions", validate, testWorkflowsCommand(), push, list, get, remove)
}

// workflowFindings gives a line for each problem and warning of a listed workflow.
func workflowFindings(summary jsontext.Value) (lines []string) {
	for _, kind := range []string{"problem", "warning"} {
		for _, finding := range itemsAt(summary, kind+"s") {
			place := strings.TrimSpace(textAt(summary, "id") + " " + textAt(finding, "path"))
			lines = append(lines, fmt.Sprintf("%s: %s: %s", place, kind, textAt(finding, "message")))
		}
	}
	return lines
}

// loadWorkflows prints problems bare, as file:line:column: cause, for editors to read.
func loadWorkflows(cmd *cobra.Command, paths []string) ([]*workflow.Workflow, error) {
	workflows, err := workflow.Load(paths, nodes.NewCatalog(fetch.Type(fetch.Options{})))
	if err != nil {
		cmd.PrintErrln(printableLines(err.Error()))
		return nil, exitError{code: exitFailure}
	}
	if len(workflows) == 0 {
		return nil, errors.New("there is no .yaml, .yml or .json file in " + strings.Join(paths, ", ") + ", other than tests")
	}
	for _, wf := range workflows {
		for _, line := range wf.WarningLines() {
			cmd.PrintErrln(printable(line))
		}
	}
	return workflows, nil
}

func pushWorkflows(cmd *cobra.Command, paths []string, c *client.Client) error {
	// One broken file stops them all, before any is sent.
	if _, err := loadWorkflows(cmd, paths); err != nil {
		return err
	}
	var pushed []jsontext.Value
	for _, path := range paths {
		files, err := workflow.Files(path)
		if err != nil {
			return err
		}
		for _, file := range files {
			summary, err := pushFile(cmd, c, file)
			if err != nil {
				return fmt.Errorf("%s (after %s): %w", file, plural(len(pushed), "pushed file"), err)
			}
			pushed = append(pushed, summary)
		}
	}
	return showList(cmd, pushed, "", workflowColumns)
}

func pushFile(cmd *cobra.Command, c *client.Client, file string) (summary jsontext.Value, err error) {
	source, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	wf, err := workflow.Parse(file, source, nodes.NewCatalog(fetch.Type(fetch.Options{})))
	if err != nil {
		return nil, err
	}
	err = c.Call(cmd.Context(), putWorkflow(wf.ID, source), &summary)
	return summary, err
}

// putWorkflow sends JSON as YAML too, of which it is a subset.
func putWorkflow(id string, source []byte) client.Request {
	return client.Request{Method: http.MethodPut, Path: client.Path("admin", "workflows", id), Body: source, ContentType: "application/yaml"}
}
