"""The pure core: records, lifecycles, the gate rule and the plan. Nothing here touches the world."""
