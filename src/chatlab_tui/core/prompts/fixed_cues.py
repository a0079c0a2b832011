"""What stands in a request where the history has no message to give."""

OPEN_CUE = "(Begin the conversation.)"
GO_ON_CUE = "(Go on.)"
GAP_CUE = "(Some earlier messages are left out here.)"
