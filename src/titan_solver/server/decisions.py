"""Routes for the decisions that users made by accepting a candidate."""

from fastapi import APIRouter

from titan_solver.server.responses import translate_lookup_error
from titan_solver.server.schemas import Limit, Offset, StoredDecision
from titan_solver.server.service import Service


def build_decision_router(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["Decisions"])
    solver = service.default_solver

    @router.get("/decisions")
    def list_decisions(limit: Limit = 50, offset: Offset = 0) -> list[StoredDecision]:
        """List stored decisions, newest first."""
        solver.engine.check_unlocked()
        decisions = solver.list_decisions()[::-1][offset : offset + limit]
        return list(map(StoredDecision.from_decision, decisions))

    @router.delete("/decisions/{id}", status_code=204)
    def undo_decision(id: str) -> None:
        """Delete one decision, so that its question is asked again."""
        solver.engine.check_unlocked()
        with translate_lookup_error():
            solver.undo_decision(id)

    return router
