"""From a store to answers: measures, conversations, reports and exports. Nothing here changes a recording."""
